# bfd, gold, lld and mold, and AArch64 with pages of 64 KiB. `strip` and `patchelf` may come before or after.
. "$TESTS/common/splitting.sh"
rpath() { patchelf --set-rpath "/nowhere/$(printf %0300d 0)" "$1"; }
both() { $STRIP "$1" && rpath "$1"; }

survives_splitting() {
    local tool
    for tool; do
        cp original $file
        splits
        is_empty $tool $file
        finds_with '80|90'
        equal "$(digests $file)" "$(digests original)"
        joins
        cp original $file
        $tool $file
        splits
        finds_with '80|90'
    done
}

CC="gcc -B$LLVM/bin"
for linker in bfd gold lld mold 'lld -Wl,-z,pack-relative-relocs'; do
    for kind in -shared -pie -no-pie; do
        echo "$linker $kind"
        build -fuse-ld=$linker $kind
        splits
        takes_any_set
        status 0 readelf --all --wide $file ./*.companion
        never_says Warning
        survives_splitting strip llvm-strip-22 rpath both
    done
done
for tool in strip llvm-strip-22; do
    is_empty $tool ./*.companion
    takes_any_set
done

CC="aarch64-linux-gnu-gcc" STRIP=aarch64-linux-gnu-strip
RUN="qemu-aarch64 -p 65536 -L /usr/aarch64-linux-gnu"
ln -s $LLVM/bin/ld.lld .
# A module that shares a page with other constants may stay, where code that reads those seems to refer to it.
for flags in -shared -pie '-no-pie -Wl,--section-start=.nv_fatbin=0x500000' \
    '-shared -B. -fuse-ld=lld -mbranch-protection=standard'; do
    build $flags
    splits
    takes_any_set
    survives_splitting $STRIP rpath
done
RUN="qemu-aarch64 -L /usr/aarch64-linux-gnu" takes_any_set
