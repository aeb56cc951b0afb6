# --target and --kernel select what the manual says, and no match ends with 1.
so=$T/hip/libkernels.so
for pattern in gfx90a 'gfx9*' hip-amdgcn-amd-amdhsa-gfx90a hipv4-amdgcn-amd-amdhsa--gfx90a; do
    prints "2 images" fatbundle list $so --target "$pattern"
done
prints "1 image" fatbundle list $so --target gfx90a --kernel '*_b'
for kernel in ScaleKernel _ZTS11ScaleKernel; do
    prints "1 image" fatbundle list $T/sycl/good --kernel $kernel
done
prints "3 images" fatbundle list $T/cuda/cuda.o --kernel shift
status 1 fatbundle extract $so --target gfx906 -o none
says gfx90a gfx1100
absent none
status 1 fatbundle list $so --kernel nothing
status 0 fatbundle list $so $T/sycl/good --target spir64
status 1 fatbundle extract $T/host/x86_64.o -o none
prints "no device code" fatbundle list $T/host/x86_64.o $T/host/lto.o
status 2 fatbundle list $SRC/host.c
prints libkernels.so fatbundle list $T
never_says host.c
