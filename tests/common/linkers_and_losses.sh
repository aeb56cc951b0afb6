# With each linker, stripped or not, `verify` passes a good program and fails one that lost some or all kernels.
features
ar rcs librest.a part2.o part3.o
ln -s $LLVM/bin/ld.lld .
vendor_link part1.o -shared -o libsome.so
fatbundle wrap --from libsome.so -o some.o
for linker in bfd gold lld; do
    vendor_link -B. -fuse-ld=$linker app.o libfeatures.a -o good
    plain_link -fuse-ld=$linker app.o libfeatures.a -o lost
    plain_link -fuse-ld=$linker -Wl,--gc-sections app.o part1.o some.o librest.a -o partial
    for strip in true strip llvm-strip-22; do
        $strip good lost partial
        equal "$(agrees good) $(agrees lost) $(agrees partial)" "runs fails fails"
        passes good --against libfeatures.a
        finds kernel-missing partial --against librest.a --against part1.o
        says "librest.a(part3.o)" Across
        never_says Unused
    done
done
