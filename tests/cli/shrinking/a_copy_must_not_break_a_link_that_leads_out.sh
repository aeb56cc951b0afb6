# A relative link that leaves a folder must find its file from the copy too, whatever it is named.
mkdir -p prefix/tree/lib prefix/data deep/er other
cp $T/hip/libkernels.so prefix/tree/lib/libk.so
echo table > prefix/data/table
ln -s lib prefix/tree/lib64
ln -s nowhere/at/all prefix/tree/dangling
ln -s "$PWD/prefix/data" prefix/tree/absolute

fatbundle thin prefix/tree --for gfx90a -o deep/er/fine > /dev/null 2>&1
cmp deep/er/fine/absolute/table prefix/data/table

for text in ../../data/table ../lib64/../../data/table ../../data; do
    ln -sfn $text prefix/tree/lib/settings
    status 2 fatbundle thin prefix/tree --for gfx90a -o deep/er/copy
    says 'would not find their files' lib/settings --force
    equal "$(ls -A deep/er)" fine

    # A file of the same name is not the same file.
    cp -r prefix/data other
    status 2 fatbundle thin prefix/tree --for gfx90a -o other/copy

    rm -rf prefix/beside
    status 0 fatbundle thin prefix/tree --for gfx90a -o prefix/beside
    equal "$(realpath prefix/beside/lib/settings)" "$(realpath prefix/tree/lib/settings)"
done

status 0 fatbundle thin prefix/tree --for gfx90a --force -o deep/er/copy
says 'would not find their files'
equal "$(readlink deep/er/copy/lib/settings)" ../../data

# This link comes back in, and so it does in a copy of the same name.
ln -sfn ../../tree/lib/libk.so prefix/tree/lib/settings
status 0 fatbundle thin prefix/tree --for gfx90a -o other/tree
cmp other/tree/lib/settings other/tree/lib/libk.so
status 2 fatbundle thin prefix/tree --for gfx90a -o other/renamed

# From a copy beside the folder, it leads to the original, and a warning says so.
ln -s ../../tree/lib/libk.so prefix/tree/lib/libback.so
status 0 fatbundle thin prefix/tree --for gfx90a -o prefix/second
says 'lead out of the result' lib/libback.so
