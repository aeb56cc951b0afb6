# `--finished` fails what still needs a vendor's device link, in every programming model.
for object in sycl/scale.o cuda/cuda-rdc.o hip/kernel-rdc.o openmp/omp_lib.o; do
    rm -f lib.a
    ar rcs lib.a $T/$object
    passes lib.a
    finds needs-device-link --finished lib.a
done
passes --finished $T/{cuda/cuda.o,hip/kernel.o,openmp/omp_linked.o,sycl/good,host/x86_64.o}
