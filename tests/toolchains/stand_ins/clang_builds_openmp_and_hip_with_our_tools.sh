# clang builds OpenMP and HIP code with our tools in place of its own.
. "$TESTS/common/in_their_place.sh"
cp $LLVM/bin/clang-linker-wrapper tools/
export PATH=$PATH:$LLVM/bin LD_LIBRARY_PATH=$LLVM/lib
clang-22 -B tools $OMP -c $SRC/omp_lib.c $SRC/omp_main.c
was_called llvm-offload-binary
fatbundle xiar rcs libsum.a omp_lib.o
clang-22 $OMP omp_main.o libsum.a $OMP_RUNTIME -o app
prints ran_on=device ./app
gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
for driver in --offload-new-driver --no-offload-new-driver; do
    for rdc in "" -fgpu-rdc; do
        for compress in "" --offload-compress; do
            for side in theirs ours; do
                flags="$driver $rdc $compress $([ $side = theirs ] || echo -B tools)"
                hip $flags -cuid=fixed -fPIC -c $SRC/kernel.hip -o kernel.o
                clang-22 $flags ${rdc:+--hip-link} -nogpulib -no-hip-rt --offload-arch=gfx90a,gfx1100 -shared \
                    kernel.o stub.o -o $side.so
            done
            was_called clang-offload-bundler
            fatbundle diff theirs.so ours.so
            prints kernel_a fatbundle list --kernels ours.so
            [ -z "$compress" ] || says compressed
        done
    done
done
