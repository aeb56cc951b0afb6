# The README's first example works on a small wheel, which has other sizes and fewer files than NVIDIA's.
library=nvidia/cu13/lib/libcurand.so.10
mkdir -p files/${library%/*}
gcc -shared $T/cuda/cuda.o -o files/$library
make_wheel files curand.whl

example=$(awk '/^```/ && ++fences == 2 { exit } fences == 1 && !/^```/' $T/../README.md)
[[ $example == *"fatbundle verify"*"fatbundle thin"* ]] || fail "the first example is now: $example"
follow_transcript "$(sed -E '/^\$ /!s/[0-9.]+( MiB| files|%)/.../g' <<< "$example")"

equal "$(targets "thin.whl!$library")" "sm_90"
equal "$(digests thin.whl)" "$(digests files/$library --target sm_90)"
smaller thin.whl curand.whl
prints "thin.whl: ok (4 files)" fatbundle verify --strict --runs-on h100 thin.whl
finds gpu-thinned-away --runs-on a100 thin.whl
