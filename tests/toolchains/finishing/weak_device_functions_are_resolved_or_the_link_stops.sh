# A weak reference finds its function, and nothing replaces a weak function on the host alone.
export OMP_TARGET_OFFLOAD=MANDATORY
# part NAME DEVICE-CODE [EXPRESSION]: with an expression, `run` returns its value on the device.
part() {
    printf '%s\n' '#pragma omp begin declare target' "$2" '#pragma omp end declare target' > $1.c
    if [ $# = 3 ]; then
        printf '%s\n' 'int run(void) { int r;' '#pragma omp target map(from : r)' "r = $3; return r; }" >> $1.c
    fi
    clang-22 $OMP -fPIC -c $1.c
}
part asks '__attribute__((weak)) int hook(void);' 'hook ? hook() : 1'
part default '__attribute__((weak)) int hook(void) { return 1; }' 'hook()'
part hook 'int hook(void) { return 2; }'
echo '#include <stdio.h>
int run(void), hook(void); int main(void) { printf("%d,%d", run(), hook()); }' | gcc -fPIC -c -x c - -o main.o

ar rcs libasks.a asks.o hook.o
fatbundle repair libasks.a --compiler clang-22 --in-place
gcc main.o libasks.a $OMP_RUNTIME -o app
prints 2,2 ./app

ar rcs libdefault.a default.o
fatbundle repair libdefault.a --compiler clang-22 -o alone.a
gcc main.o alone.a $OMP_RUNTIME -o app
prints 1,1 ./app
crashes clang-22 $OMP main.o hook.o alone.a $OMP_RUNTIME -o app
says hook
fatbundle repair libdefault.a hook.o --compiler clang-22 -o both
gcc main.o both/hook.o both/libdefault.a $OMP_RUNTIME -o app
prints 2,2 ./app

# GNU ld leaves undefined symbols in a shared library, but no tie.
part hook 'int hook(void) { return 3; }'
ar rs libasks.a hook.o
crashes gcc -fuse-ld=bfd -shared main.o libasks.a $OMP_RUNTIME -o stale.so
says repair_again
tie=__fatbundle_repair_again_as_this_member_changed_openmp_a.o_0
echo "extern int tie __asm__(\"$tie\"); int *needed = &tie;" | gcc -shared -fPIC -x c - -o stale.so
finds registration-stale stale.so
