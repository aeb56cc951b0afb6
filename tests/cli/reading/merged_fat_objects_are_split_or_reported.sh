# Images that `ld -r` joined are told apart, or reported where they cannot be.
echo 'int other;' | gcc -x c -c - -o other.o
for image in $T/images/add.spv $T/host/lto.o $T/images/zebin $SRC/add.cl; do
    fatbundle pack $T/host/x86_64.o --image spir64=$image --force -o a.o
    fatbundle pack other.o --image spir64=$image --force -o b.o
    ld -r a.o b.o -o merged.o
    if [ $image = $SRC/add.cl ]; then
        status 2 fatbundle list merged.o
        says "cannot be told apart"
        continue
    fi
    equal "$(digests merged.o)" "$(file_digests $image $image)"
    rm -rf parts
    fatbundle extract merged.o --host -o parts
    prints triple nm parts/host-merged.o
    says other
done
