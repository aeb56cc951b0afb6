# So does an OpenMP library, whether `repair` finished it or `clang -r` did.
. "$TESTS/common/finishing.sh"
export OMP_TARGET_OFFLOAD=mandatory
clang-22 $OMP -O2 -fPIC -c $SRC/omp_lib.c
clang-22 $OMP -L$LLVM/lib -r omp_lib.o -o by_hand.o
gcc -c $SRC/omp_main.c
runs() {
    gcc omp_main.o "$@" $OMP_RUNTIME -o app
    prints "sum=5050 ran_on=device" ./app
}
for member in omp_lib by_hand; do
    ar rcs $member.a $member.o
    finished $member.a
    each_cell $member.a runs
done
clang-22 $OMP -flto -O2 -fPIC -c $SRC/omp_lib.c -o lto.o
finished lto.o --compiler clang-22
runs lto.o
