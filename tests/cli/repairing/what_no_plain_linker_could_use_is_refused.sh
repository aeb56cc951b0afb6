# Where the device link cannot be done, `repair` says why and writes nothing. It finds the compiler as a build does.
tools=$(dirname "$(command -v fatbundle)")
printf '#!/bin/sh\necho "no licence for $1"\nexit 3\n' >grumpy
chmod +x grumpy
unset CUDACXX HIPCXX FATBUNDLE_CXX CUDA_PATH CUDA_HOME CUDAToolkit_ROOT HIP_PATH ROCM_PATH
# refused OBJECT VARIABLE FIRST-FLAG
refused() {
    rm -f libk.a
    ar rcs libk.a "$T/$1"
    for file in libk.a "$T/$1"; do
        status 2 env PATH=$tools fatbundle repair $file -o never
        says "needs a device link" "$2"
        status 2 env PATH=$tools "$2=./grumpy" fatbundle repair $file -o never
        says "no licence for $3"
        status 2 env PATH=$tools "$2=./grumpy" fatbundle repair $file --compiler "./grumpy -named" -o never
        says "no licence for -named"
    done
}
refused cuda/cuda-rdc.o CUDACXX -dlink
refused hip/kernel-rdc.o HIPCXX --hip-link
refused openmp/omp_lib.o FATBUNDLE_CXX -fopenmp
refused sycl/scale.o FATBUNDLE_CXX -fsycl
echo 'void __cudaRegisterLinkedBinary_x(void); void start(void) { __cudaRegisterLinkedBinary_x(); }' >lto.c
gcc -flto -c lto.c
gcc-ar rcs liblto.a lto.o
status 2 fatbundle repair liblto.a -o never
says -flto
status 2 env PATH=$tools fatbundle repair $T/cuda/cuda-rdc.o --from $T/sycl/good -o never
says "cuda-rdc.o: its device code needs a device link"
absent never
