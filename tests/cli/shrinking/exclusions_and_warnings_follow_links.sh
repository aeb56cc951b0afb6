# A file is spared where --exclude names a link to it or to its folder. A link that leads out is named.
mkdir -p tree/lib
cp $T/hip/libkernels.so tree/lib/libk.so.1.0
cp $T/cuda/plain.fatbin tree/other.fatbin
ln -s libk.so.1.0 tree/lib/libk.so.1
ln -s lib tree/lib64
tar -cf tree.tar -C tree .

for pattern in libk.so.1 'lib64/*' lib64/libk.so.1; do
    rm -rf out
    fatbundle thin tree --for gfx90a,h100 --exclude "$pattern" -o out > /dev/null 2>&1
    cmp out/lib/libk.so.1.0 $T/hip/libkernels.so
    smaller out/other.fatbin tree/other.fatbin
    fatbundle thin tree.tar --for gfx90a,h100 --exclude "$pattern" -o out.tar > /dev/null 2>&1
    tar -xOf out.tar ./lib/libk.so.1.0 | cmp - $T/hip/libkernels.so
done

cp $T/hip/libkernels.so outside.so
ln -s ../outside.so tree/out.so
status 0 fatbundle thin tree --for gfx90a,h100 -o tree
says 'lead out of the result' out.so
cmp outside.so $T/hip/libkernels.so
equal "$(targets tree/lib/libk.so.1.0 | grep -c gfx1100)" 0

status 2 fatbundle diff tree.tar absent.tar
never_says lost
