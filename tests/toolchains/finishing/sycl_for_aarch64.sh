# An AArch64 library registers its kernels after a cross link, also when stripped.
. "$TESTS/common/finishing.sh"
. "$TESTS/common/mock_runtime.sh"
echo 'void launch(void) {}' | aarch64-linux-gnu-gcc -x c -c - -o host.o
fatbundle pack host.o --image "spir64=$(echo fat/*.bc)" -o member.o
echo 'void launch(void); int main(void) { launch(); }' >main.c
for source in --from=good --compiler=icpx; do
    rm -f arm.a
    ar rcs arm.a member.o
    finished arm.a $source
    aarch64-linux-gnu-strip --strip-unneeded arm.a
    for linker in bfd gold lld mold; do
        ln -sf "$(command -v "aarch64-linux-gnu-ld.$linker" || PATH=$LLVM/bin:$PATH command -v "ld.$linker")" ld
        aarch64-linux-gnu-gcc -B. -Wl,--gc-sections main.c runtime.c arm.a -o app
        status 0 qemu-aarch64 -L /usr/aarch64-linux-gnu ./app
        fatbundle extract app -o "$linker${source%=*}"
        says "spir64:$(cat "$linker${source%=*}"/*.spv | wc -c) unregistered"
    done
done
