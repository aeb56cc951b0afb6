# An OpenMP object that was taken apart and packed again runs on the device.
clang-22 $OMP -fPIC -c $SRC/omp_lib.c $SRC/omp_main.c
fatbundle extract omp_lib.o --host -o parts
fatbundle pack --manifest parts/manifest.json -o again.o
fatbundle pack parts/host-omp_lib.o --format offload-binary --image "openmp-x86_64-pc-linux-gnu=$(echo parts/0-*)" -o \
    packed.o
for object in again.o packed.o; do
    rm -f libx.a
    fatbundle ar rcs libx.a $object
    clang-22 $OMP omp_main.o libx.a $OMP_RUNTIME -o app
    prints "sum=5050 ran_on=device" ./app
done
fatbundle extract $T/openmp/omp_linked.o --host -o linked
fatbundle pack --manifest linked -o relinked.o
gcc -c $SRC/omp_main.c
gcc omp_main.o relinked.o $OMP_RUNTIME -o app
prints ran_on=device ./app
