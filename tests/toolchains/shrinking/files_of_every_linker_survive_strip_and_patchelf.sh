# bfd, gold, lld and mold, with RELA, REL and RELR. `strip` and `patchelf` may come before or after, in either order.
. "$TESTS/common/linked_files.sh"
CC="gcc -B$LLVM/bin"
rpath() { patchelf --set-rpath "/nowhere/$(printf %0300d 0)" "$1"; }
both() { strip "$1" && rpath "$1"; }
both_reversed() { rpath "$1" && strip "$1"; }
for linker in bfd gold lld mold 'bfd -Wl,-z,pack-relative-relocs' 'lld -Wl,-z,pack-relative-relocs'; do
    for kind in -shared -pie -no-pie; do
        echo "$linker $kind"
        build -fuse-ld=$linker $kind
        thins 1150000
        survives strip llvm-strip-22 rpath 'patchelf --add-needed libm.so.6' both
        # These two break mold's own program of fixed addresses as well.
        [ "$linker $kind" = 'mold -no-pie' ] || survives both_reversed
        status 0 readelf --all --wide $file
        never_says Warning
    done
done
for seed in {101..140}; do
    random_file $seed gold lld mold
    thins
    survives strip rpath
done

# glibc applies no REL on x86-64, so a second reader checks that each pointer leads to the same bytes.
layout 'module first, 300000, 20000' 'module second, 200000, 9000'
$CC -fuse-ld=lld -Wl,-z,rel -shared -fPIC -I. $SRC/modules.{c,S} -o rel.so
prints 'saved 49' fatbundle thin rel.so --for sm_90 -o rel.so
objcopy -O binary -j .nvFatBinSegment rel.so wrappers
equal "$(od -An -tx8 -j32 -N8 wrappers | xargs)" "$(nm rel.so | sed -n 's/ . second$//p')"
equal "$(targets rel.so)" 'sm_90 sm_90'
