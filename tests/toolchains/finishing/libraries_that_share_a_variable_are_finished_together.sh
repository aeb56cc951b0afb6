# Libraries that share a device variable have it once with every linker and in every order, or the link stops.
export OMP_TARGET_OFFLOAD=MANDATORY
# library NAME STATEMENT: its function runs the statement on the device, and returns `total`.
library() {
    printf '%s\n' '#pragma omp begin declare target' 'inline int total;' '#pragma omp end declare target' \
        "int $1() { int seen;" '#pragma omp target map(from : seen)' "{ $2; seen = total; }" 'return seen; }' >$1.cpp
    clang++-22 $OMP -fPIC -c $1.cpp
    ar rcs lib$1.a $1.o
}
library add 'total += 40'
library get 'total += 2'
echo '#include <cstdio>
int add(), get(); int main() { add(); printf("total=%d", get()); }' | g++ -c -x c++ - -o main.o

fatbundle repair libadd.a libget.a --compiler clang-22 -o both
fatbundle repair libadd.a --compiler clang-22 -o add.a
fatbundle repair libget.a --compiler clang-22 -o get.a
for linker in bfd gold lld mold; do
    link=(g++ -B"$LLVM/bin" "-fuse-ld=$linker" "-Wl,--gc-sections" main.o -o app)
    for order in "both/libadd.a both/libget.a" "both/libget.a both/libadd.a"; do
        "${link[@]}" $order $OMP_RUNTIME
        prints total=42 ./app
    done
    crashes "${link[@]}" add.a get.a $OMP_RUNTIME
    says together_that_share
done
finds link-variable-twice --link -- g++ main.o add.a get.a $OMP_RUNTIME
crashes clang++-22 $OMP main.o get.o add.a $OMP_RUNTIME
says total

# clang would give an application's kernel the host's variable, and the program would hang.
printf '%s\n' '#pragma omp begin declare target' 'int calls;' '#pragma omp end declare target' 'void count(void) {' \
    '#pragma omp target' 'calls++; }' >calls.c
sed 's/^int calls/extern &/; s/void count/int main/' calls.c >user.c
clang-22 $OMP -fPIC -c calls.c user.c
ar rcs libcalls.a calls.o
fatbundle repair libcalls.a --compiler clang-22 --in-place
crashes clang-22 $OMP user.o libcalls.a $OMP_RUNTIME
says calls
finds link-calls-finished-code --link -- clang-22 $OMP user.o libcalls.a $OMP_RUNTIME
clang++-22 $OMP main.o add.o get.o -Wl,-u,count libcalls.a $OMP_RUNTIME -o app
prints total=42 ./app

# One of them cannot be finished again by itself, as the other holds its code too.
library get 'total += 3'
ar rs both/libget.a get.o
crashes g++ main.o both/libadd.a both/libget.a $OMP_RUNTIME
status 2 fatbundle repair both/libget.a --compiler clang-22 --in-place
says libadd.a
fatbundle repair both --compiler clang-22 --in-place
g++ main.o both/libadd.a both/libget.a $OMP_RUNTIME -o app
prints total=43 ./app
