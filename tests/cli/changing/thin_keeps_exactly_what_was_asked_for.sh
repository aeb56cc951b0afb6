# `thin` makes each kind of file smaller, and leaves just the images asked for.
for case in hip/kernel.o=gfx90a hip/kernel.obj=gfx90a hip/kernel-compressed.o=gfx1100 hip/kernel-rdc.o=gfx90a \
    hip/kernel.hipfb=gfx90a \
    cuda/cuda.o=sm_90 cuda/cuda-rdc.o=compute_90 cuda/zstd.fatbin='sm_*' sycl/device-cpu-aot.o=spir64; do
    file=$T/${case%=*}
    fatbundle thin $file --keep "${case#*=}" -o thin
    smaller thin $file
    equal "$(digests thin)" "$(digests $file --target "${case#*=}")"
    passes thin
done
ar rcs lib.a $T/hip/kernel.o $T/host/x86_64.o
fatbundle thin lib.a --drop gfx1100 -o lib.a
gcc -shared -Wl,-u,kernel_a lib.a $SRC/hip_runtime_stub.c -o libx.so
equal "$(targets libx.so)" hipv4-amdgcn-amd-amdhsa--gfx90a
