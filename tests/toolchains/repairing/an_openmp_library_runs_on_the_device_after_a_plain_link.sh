# A repaired OpenMP library runs on the device, whichever driver links it.
printf '#pragma omp declare target\nint helper(int x) { return x + 1; }\n#pragma omp end declare target\n' > helper.c
user() {
    cat << END
#pragma omp declare target
int helper(int);
#pragma omp end declare target
int $1(void) { int r;
#pragma omp target map(from: r)
r = helper(-1);
return r; }
END
}
user calls_helper > calls.c
user main > own_kernel.c
{
    sed s/lib_sum/unused_sum/ $SRC/omp_lib.c
    echo 'void nowhere(void); void unused(void) { nowhere(); }'
} > unused.c
clang-22 $OMP -fPIC -c $SRC/omp_lib.c helper.c calls.c unused.c
gcc -c $SRC/omp_main.c
ar rcs libfat.a omp_lib.o helper.o calls.o unused.o
g++ omp_main.o libfat.a $OMP_RUNTIME -o app
crashes ./app
fatbundle repair libfat.a -o libfixed.a
passes libfixed.a
echo 'int calls_helper(void); int main(void) { return calls_helper(); }' | gcc -x c -c - -o second.o
export OMP_TARGET_OFFLOAD=mandatory
for linker in bfd gold lld; do
    g++ -B$LLVM/bin -fuse-ld=$linker -Wl,--gc-sections omp_main.o libfixed.a $OMP_RUNTIME -o app
    prints ran_on=device ./app
    passes app --against libfixed.a
    g++ -B$LLVM/bin -fuse-ld=$linker second.o libfixed.a $OMP_RUNTIME -o app
    ./app
done
clang-22 $OMP $SRC/omp_main.c libfixed.a $OMP_RUNTIME -o app
prints ran_on=device ./app
clang-22 $OMP own_kernel.c libfixed.a $OMP_RUNTIME -o app
./app
fatbundle repair libfixed.a -o twice.a
cmp libfixed.a twice.a
