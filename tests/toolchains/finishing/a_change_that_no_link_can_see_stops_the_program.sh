# The linker has passed the changed library when it meets the old code in another. The program then refuses to start.
. "$TESTS/common/finishing.sh"
. "$TESTS/common/mock_runtime.sh"

# member NAME DEVICE-CODE: NAME.o, whose host code has the functions run_NAME and also_NAME, and needs nothing.
member() {
    printf '#include "%s/programs/sycl.h"\n%s\n' "$TESTS" "$2" > "$1.cpp"
    sycl -fno-sycl-instrument-device-code -O2 -c "$1.cpp" -o device.o
    rm -rf code
    fatbundle extract device.o -o code
    echo "void run_$1(void) {} void also_$1(void) {}" | $CC -fPIC -x c -c - -o host.o
    fatbundle pack host.o --image "spir64=$(echo code/*.bc)" -o "$1.o"
}
echo 'void run_core(void), run_user(void); int main(void) { run_core(); run_user(); }' > both.c
echo 'void run_user(void); int main(void) { run_user(); }' > one.c

echo 'void run_core(void) {}' > mock.c

# builds ARGUMENT...: links ./app with $linker.
builds() {
    ln -sf "$(command -v "${CC%gcc}ld.$linker" || PATH=$LLVM/bin:$PATH command -v "ld.$linker")" ld
    $CC -B. -Wl,--gc-sections "$@" runtime.c -o app
}

for CC in gcc aarch64-linux-gnu-gcc; do
    run=()
    [ $CC = gcc ] || run=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
    member core 'DEVICE unsigned scale(unsigned x) { return 2 * x; }'
    member user 'DEVICE unsigned scale(unsigned); KERNEL(run, scale)'
    rm -rf lib{core,user}.a old new
    ar rcs libcore.a core.o
    ar rcs libuser.a user.o
    fatbundle repair libcore.a libuser.a --compiler "icpx -fno-sycl-device-lib=all" -o old
    cp -r old new
    # This writes the finished object anew, and that must keep its checks.
    fatbundle extract old/libuser.a --member user.kernels.o -o "images-$CC"
    image=$(echo "images-$CC"/*.spv)
    fatbundle replace new/libuser.a --member user.kernels.o --image "spir64=$image" -o new/libuser.a
    ${CC%gcc}strip --strip-unneeded new/libuser.a
    member core 'DEVICE unsigned scale(unsigned x) { return 200 * x; }'
    ar rs new/libcore.a core.o
    $CC -shared core.o -o libshared.so

    for linker in bfd gold lld mold; do
        for kind in -pie -no-pie; do
            builds $kind both.c old/libcore.a old/libuser.a
            status 0 "${run[@]}" ./app
            # lld and mold go back to a library that they have passed, and so reach the watcher.
            if [[ $linker == @(lld|mold) ]]; then
                crashes builds $kind both.c new/libcore.a new/libuser.a
                says repair_again_together
            else
                builds $kind both.c new/libcore.a new/libuser.a
                crashes "${run[@]}" ./app
                says 'core.o has changed since its repair'
            fi

            # A member that is not linked is no change, nor is a shared library or a mock of one function.
            builds $kind one.c old/libcore.a old/libuser.a
            status 0 "${run[@]}" ./app
            passes app
            builds $kind both.c old/libuser.a "$PWD/libshared.so"
            status 0 "${run[@]}" ./app
            builds $kind both.c mock.c old/libuser.a
            status 0 "${run[@]}" ./app
        done
        builds -shared -fPIC both.c old/libcore.a old/libuser.a
        prints run_core ${CC%gcc}nm -D --defined-only app
    done
    passes --link -- $CC both.c old/libcore.a old/libuser.a -lsycl
    status 1 fatbundle verify --link -- $CC both.c new/libcore.a new/libuser.a
    says registration-stale 'together with libcore.a'
    echo 'void run_core(void) {} void also_core(void) {}' | $CC -x c -c - -o whole_mock.o
    status 1 fatbundle verify --link -- $CC both.c whole_mock.o old/libuser.a -lsycl
    says 'stops at its start'
done

# A repair of both gives the ties that --with could not, and one after --with takes an old watcher away.
CC=gcc linker=bfd
member core 'DEVICE unsigned scale(unsigned x) { return 2 * x; }'
member user 'DEVICE unsigned scale(unsigned); KERNEL(run, scale)'
rm lib{core,user}.a
ar rcs libcore.a core.o
ar rcs libuser.a user.o
repairs() { fatbundle repair "$@" --compiler "icpx -w -fno-sycl-device-lib=all" --in-place; }
repairs libuser.a --with libcore.a
repairs libuser.a libcore.a
prints 'libuser.a: nothing to repair' repairs libuser.a libcore.a
member core 'DEVICE unsigned scale(unsigned x) { return 200 * x; }'
ar rs libcore.a core.o
crashes builds one.c libuser.a libcore.a
says repair_again_together
repairs libuser.a --with libcore.a
status 1 fatbundle verify --link -- gcc one.c libuser.a -Wl,--whole-archive libcore.a -Wl,--no-whole-archive -lsycl
says watch.core.o

# What a slim LTO object needs is not known, so any member may be linked.
gcc -flto -c one.c
ar rcs libunfinished.a user.o
finds link-plain-linker --link -- gcc -flto one.o libunfinished.a
