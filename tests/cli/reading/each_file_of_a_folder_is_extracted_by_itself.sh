# A `!` in a name leads into no package, so such a file shares its folder with no other. A copy is told of.
mkdir -p e/a
cp $T/cuda/cuda.o 'e/a!b.o'
cp $T/hip/kernel.o e/a/b.o
cp $T/hip/kernel.o e/copy.o
prints 'e/copy.o is the same as e/a/b.o' fatbundle extract e -o x
equal "$(json .source < 'x/a!b.o/manifest.json') $(json .source < x/a/b.o/manifest.json)" 'a!b.o b.o'
absent x/copy.o

tar cf e.tar e
fatbundle extract 'e.tar!e' -o y
diff -r x y
