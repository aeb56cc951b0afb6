# Thinned HIP and CUDA objects link, and the vendors' tools find only the kept targets.
hip -fPIC -Dkernel_a=kernel_b -c $SRC/kernel.hip -o second.o
ld -r $T/hip/kernel.o second.o -o merged.o
for object in $T/hip/kernel.o merged.o; do
    fatbundle thin $object --keep gfx90a -o thin.o
    smaller thin.o $object
    gcc -shared -fPIC thin.o $SRC/hip_runtime_stub.c -o libthin.so
    passes libthin.so
    prints gfx90a llvm-objdump-22 --offloading libthin.so
    never_says gfx1100
done
fatbundle thin $T/hip/kernel-compressed.o --drop gfx1100 -o thin.o
llvm-objcopy-22 --dump-section .hip_fatbin=section thin.o copy
prints gfx90a clang-offload-bundler-22 -list -type=o -input=section
never_says gfx1100
fatbundle thin $T/hip/kernel-rdc.o --keep gfx90a -o rdc.o
gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
clang-22 --no-offload-new-driver -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx90a -shared rdc.o stub.o \
    -o librdc.so
prints kernel_a fatbundle list --kernels librdc.so
fatbundle thin $T/hip/kernel.obj --keep gfx90a -o thin.obj
clang-22 $WINDOWS -c $SRC/hip_runtime_stub.c -o stub.obj
lld-link-22 /dll /noentry /nodefaultlib thin.obj stub.obj /out:thin.dll
passes thin.dll

nvcc -c -Dscale=scale2 -Dshift=shift2 -Dcuda_sum=cuda_sum2 $SRC/kernel.cu -o second.o
ld -r second.o $T/cuda/cuda.o -o merged.o
for object in $T/cuda/cuda.o merged.o; do
    fatbundle thin $object --keep sm_90 -o thin.o
    smaller thin.o $object
    g++ -x c $SRC/cuda_main.c -x none thin.o -L$CUDA/targets/x86_64-linux/lib -lcudart_static -o app
    passes app
    prints sm_90.cubin cuobjdump -lelf app
    never_says sm_80
    status 0 cuobjdump -lptx app
    never_says .ptx
done
