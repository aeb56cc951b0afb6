# cuobjdump of CUDA 13.5 finds the same images as we do, before and after thinning.
dumped() (
    file=$(realpath $1)
    cd "$(mktemp -d -p "$PWD")" || exit
    $CUDA_13_5/bin/cuobjdump -xelf all $file > /dev/null
    # It leaves out the zeros with which a fatbin pads each image.
    truncate -s %8 ./*.cubin
    file_digests ./*.cubin
)
cubins() { fatbundle list --json --hash $1 | json '[.files[].images[] | select(.kind == "cubin").sha256] | sort[]'; }

original=$T/stores/concatenated.fatbin
equal "$(cubins $original)" "$(dumped $original)"
for gpus in h100 a100,b200 9.0+PTX,sm_120; do
    fatbundle thin $original --for $gpus -o thin.fatbin
    equal "$(cubins thin.fatbin)" "$(dumped thin.fatbin)"
    passes thin.fatbin --runs-on $gpus
done

# A library with tile kernels has a second fatbin, whose wrapper is in a section of its own.
g++ -shared $T/stores/tile.o -o libtile.so
passes libtile.so --runs-on h100,b200
fatbundle thin libtile.so --for h100 -o thin.so
passes thin.so --runs-on h100
equal "$(cubins thin.so)" "$(dumped thin.so)"
