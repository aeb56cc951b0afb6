# A library holds a copy of another's device function. Once that changes, the link stops until both are repaired.
export OMP_TARGET_OFFLOAD=MANDATORY
core() {
    printf '%s\n' '#pragma omp begin declare target' "int scale(int x) { return $1 * x; }" \
        '#pragma omp end declare target' >core.c
    clang-22 $OMP -fPIC -c core.c
    rm -f libcore.a
    ar rcs libcore.a core.o
}
printf '%s\n' '#include <math.h>' 'int scale(int); int solve(int x) { double sum = 0;' \
    '#pragma omp target teams distribute parallel for reduction(+ : sum)' \
    'for (int i = 0; i < x; i++) sum += scale(1) + sin(i - i);' 'return sum; }' >solver.c
printf '%s\n' '#include <stdio.h>' 'int solve(int); int main() { printf("result=%d", solve(21)); }' >main.c
clang-22 $OMP -fPIC -c solver.c
ar rcs libsolver.a solver.o
link() { gcc main.c libsolver.a libcore.a -lm $OMP_RUNTIME -o app; }

status 2 fatbundle repair libsolver.a --compiler clang-22 -o never
says scale
# The last build gives the same object again, in a library that has lost its ties.
for factor in 2 200 200; do
    core $factor
    if [ -e app ]; then
        crashes link
        says repair_again_together core.o
        finds registration-stale --finished libsolver.a --with libcore.a
    fi
    fatbundle repair libsolver.a libcore.a --compiler clang-22 --in-place
    link
    prints "result=$((21 * factor))" ./app
done
status 0 fatbundle repair libsolver.a libcore.a --compiler clang-22 --in-place
says "libsolver.a: nothing to repair" "libcore.a: nothing to repair"
