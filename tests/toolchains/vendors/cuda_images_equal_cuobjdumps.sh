# CUDA images are those that cuobjdump extracts, in every compression and after a rebuild.
same_as_vendor() {
    rm -rf dump
    mkdir dump
    (cd dump && cuobjdump -xelf all -xptx all "$1" > /dev/null)
    equal "$(digests "$1")" "$(file_digests dump/*)"
}
for mode in none default size speed balance; do
    nvcc -c -Xfatbin=-compress-all --compress-mode=$mode $SRC/kernel.cu -o $mode.o ||
        nvcc -c --compress-mode=$mode $SRC/kernel.cu -o $mode.o
    same_as_vendor $PWD/$mode.o
    fatbundle extract $mode.o --host -o parts-$mode
    fatbundle pack --manifest parts-$mode -o again.o
    same_as_vendor $PWD/again.o
    fatbundle diff again.o $mode.o
done
ar rcs libtwo.a size.o $T/cuda/cuda-rdc.o
same_as_vendor $PWD/libtwo.a
same_as_vendor $TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10
nvcc -c -rdc=true -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_90,code=lto_90 $SRC/kernel.cu -o lto.o
equal "$(targets lto.o | xargs -n1 | sort | xargs)" "compute_90 lto_90 sm_80 sm_90 sm_90a"
