# HIP libraries for AArch64 and Windows are finished so that their linkers take them, for the GPUs of all members.
. "$TESTS/common/finishing.sh"
for driver in --offload-new-driver --no-offload-new-driver; do
    hip_parts -fPIC $driver --target=aarch64-linux-gnu
    fatbundle thin b.o --keep gfx90a -o b.o
    rm -f libk.a
    ar rcs libk.a a.o b.o
    prints "libk.a(b.o) has no code for gfx1100" fatbundle repair libk.a -o libk.a
    echo 'extern char kernel_a[]; int main(void) { char *volatile kernel = kernel_a; return !kernel; }' >main.c
    aarch64-linux-gnu-gcc -static main.c $SRC/hip_runtime_stub.c libk.a -o app
    qemu-aarch64 ./app
    passes app --require-target gfx90a
done
hip_parts $WINDOWS --no-offload-new-driver
clang-22 $WINDOWS -c $SRC/hip_runtime_stub.c -o stub.obj
fatbundle lib /out:k.lib a.o b.o
link=("$LLVM/bin/lld-link" /dll /noentry /nodefaultlib /include:kernel_a stub.obj k.lib /out:k.dll)
crashes "${link[@]}"
finished k.lib --compiler clang-22
"${link[@]}"
passes k.dll --require-target gfx90a --require-target gfx1100
