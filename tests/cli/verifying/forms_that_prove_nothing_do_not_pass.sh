# A fatbin entry of an unknown kind is no code for its architecture.
cp $T/cuda/plain.fatbin unknown.fatbin
passes --require-target sm_80 --runs-on sm_80 unknown.fatbin
printf '\x40' | dd of=unknown.fatbin bs=1 seek=16 conv=notrunc status=none
status 1 fatbundle verify --strict unknown.fatbin
equal "$(answers unknown.fatbin sm_80)" unknown

# Bitcode that was cut short is damaged.
head -c 1000 $T/host/lto.o > cut.o
finds damaged cut.o

# A split debug file asks for no kernel.
objcopy --only-keep-debug $T/sycl/good good.debug
objcopy --only-keep-debug $T/hip/libkernels.so hip.debug
objcopy --only-keep-debug $T/openmp/omp_good omp.debug
passes ./*.debug

# Two SYCL objects in one cannot be taken apart by the driver.
ld -r --allow-multiple-definition $T/sycl/scale.o $T/sycl/scale.o -o merged.o
finds objects-merged merged.o
