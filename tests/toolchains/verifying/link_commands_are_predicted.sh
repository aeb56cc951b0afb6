# `verify --link`, `verify` on the result, and running it all agree.
# predicts CODE COMMAND...: the forecast, the verdict on the result and the run all agree.
predicts() {
    "${@:2}" -o app
    if [ $1 = ok ]; then
        passes --link -- "${@:2}"
    else
        finds $1 --link -- "${@:2}"
    fi
    equal "$1 $(agrees app)" "$1 $([ $1 = ok ] && echo runs || echo fails)"
}
icpx="icpx -fsycl -Wl,-rpath,$DPCPP/lib"
scale
predicts ok $icpx main.o libscale.a
predicts ok $icpx main.o -L. -lscale
predicts ok $icpx main.o -Wl,libscale.a
predicts link-plain-linker g++ main.o -L. -lscale $RUNTIME
predicts link-missing-flag icpx main.o libscale.a $RUNTIME
sycl -fPIC -fsycl-link scale.o -o device.o
predicts ok g++ main.o libscale.a device.o $RUNTIME
ar rs libscale.a device.o
predicts link-plain-linker g++ main.o libscale.a $RUNTIME
predicts ok g++ main.o -Wl,--whole-archive libscale.a -Wl,--no-whole-archive $RUNTIME
scale -fsycl-device-obj=spirv
predicts tgtsym-missing $icpx main.o libscale.a
predicts ok $icpx main.o scale.o
scale --offload-new-driver
predicts ok $icpx --offload-new-driver main.o scale.o
predicts link-wrong-driver $icpx main.o scale.o
predicts link-archive-skipped $icpx --offload-new-driver main.o libscale.a
predicts ok $icpx --offload-new-driver main.o -Wl,--whole-archive libscale.a -Wl,--no-whole-archive

clang-22 $OMP -fPIC -c $SRC/omp_lib.c
ar rcs libomp_lib.a omp_lib.o
gcc -c $SRC/omp_main.c
for linker in bfd gold lld; do
    predicts ok clang-22 -fuse-ld=$linker $OMP omp_main.o omp_lib.o $OMP_RUNTIME
    predicts link-plain-linker g++ -B$LLVM/bin -fuse-ld=$linker -s omp_main.o libomp_lib.a $OMP_RUNTIME
done
predicts link-archive-skipped clang-22 $OMP omp_main.o libomp_lib.a $OMP_RUNTIME
finds entry-missing app --against libomp_lib.a
says "libomp_lib.a(omp_lib.o)"
predicts ok clang-22 $OMP omp_main.o -Wl,--whole-archive libomp_lib.a -Wl,--no-whole-archive $OMP_RUNTIME
predicts ok clang-22 $OMP $SRC/omp_main.c libomp_lib.a $OMP_RUNTIME
