# `--used` works on all that `thin` works on, and relocatable code stays whole.
. $TESTS/common/hollowing.sh
. $TESTS/common/packages.sh
cp $T/cuda/used.o .
ar rcs libused.a used.o
mkdir -p tree/demo
cp libused.so tree/demo
wheel_of tree
for input in used.o libused.a tree demo-1.0-py3-none-any.whl; do
    fatbundle thin $input --for h100 --used launched.txt --recompress --strip-debug -o slim-$input
    equal "$(whole_kernels slim-$input)" "$LAUNCHED"
    passes slim-$input --runs-on h100 --used launched.txt
done
fatbundle thin - --for h100 --used launched.txt -o - < libused.so > piped.so
equal "$(whole_kernels piped.so)" "$LAUNCHED"

cp $T/cuda/cuda-rdc.o tree
prints 'of relocatable code' fatbundle thin tree --for h100 --used launched.txt -o tree
equal "$(digests tree/cuda-rdc.o --target sm_90)" "$(digests $T/cuda/cuda-rdc.o --target sm_90)"
