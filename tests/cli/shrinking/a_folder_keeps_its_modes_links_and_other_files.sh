# In place or to a new path, only the files with device code change. A damaged one does not stop the others.
. "$TESTS/common/linked_files.sh"
build -shared
mkdir -p tree/lib tree/empty
cp $file $T/hip/libkernels.so $T/cuda/cuda.o tree/lib
ln tree/lib/$file tree/lib/second-name.so
ln -s $file tree/lib/link.so
ln -s /nowhere tree/dangling
echo text > tree/notes
touch -d 2001-02-03 tree/notes
chmod 640 tree/notes
chmod 750 tree/lib tree/lib/$file
shape() { (cd $1 && find . -printf '%p %y %m %n %l\n' | sort && stat -c %Y notes && cksum notes lib/libkernels.so); }
old=$(shape tree)

prints 'would save' fatbundle thin tree --for sm_90 --dry-run
cmp tree/lib/$file original
status 0 fatbundle thin tree --for sm_90 -o copy
says "tree/lib/$file: " tree/lib/cuda.o 'tree: '
never_says libkernels
equal "$(shape copy)" "$old"
inode=$(stat -c %i tree/notes)
fatbundle thin tree --for sm_90 -o tree/
equal "$(shape tree) $(stat -c %i tree/notes)" "$old $inode"
diff -r --no-dereference tree copy
cp tree/lib/$file .
finds_only_sm_90
prints 'no saving' fatbundle thin tree --for sm_90 -o tree

head -c 400000 original > tree/cut.so
cp original tree/whole.so
status 2 fatbundle thin tree --for sm_90 -o tree
says cut.so
cmp tree/whole.so original
cmp tree/cut.so <(head -c 400000 original)
status 2 fatbundle thin tree --for sm_90 -o tree/lib/inside
says 'must not lie in one another'
status 1 fatbundle thin copy --keep sm_91 -o never
absent never
