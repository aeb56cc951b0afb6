# Bundles in a row are all found, and a magic number inside a payload starts none.
cp $CRAFTED/row .
objcopy --add-section .hip_fatbin=row $T/host/x86_64.o row.o
for file in row row.o; do
    prints "96 images" fatbundle list $file
    says "--all shows"
done
fatbundle extract row.o --index 1 -o one
prints "only by chance" tr -d '\0' < one/01-*
equal "$(fatbundle list --all row | wc -l)" 98
