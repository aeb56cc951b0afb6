# `--recompress` changes no image, says what the result needs, and spares a library whose runtime is too old.
. "$TESTS/common/linked_files.sh"
build -shared
for case in original='CUDA 12.4' $T/cuda/lz4.fatbin='CUDA 12.4' $T/hip/libkernels.so=ROCm $T/sycl/good=oneAPI; do
    prints "${case#*=}" fatbundle thin ${case%=*} --recompress -o out
    prints compressed fatbundle list out
    equal "$(digests out)" "$(digests ${case%=*})"
    fatbundle thin out --recompress -o again
    cmp out again
    RAYON_NUM_THREADS=1 fatbundle thin ${case%=*} --recompress -o again
    cmp out again
done
gcc -shared -fPIC $SRC/hip_runtime_stub.c -Wl,-soname,libamdhip64.so.5 -o runtime.so
gcc -shared $T/hip/kernel.o runtime.so -o old.so
prints 'libamdhip64.so.5, which loads no compressed images' fatbundle thin old.so --recompress -o out
cmp out old.so
status 2 fatbundle thin old.so --recompress=23 -o never
