# Damage is reported with file, member and offset; nothing is written, and other files are still read.
head -c 3000 $T/sycl/scale.o > cut.o
ar rcS lib.a $T/hip/kernel.o cut.o
status 2 fatbundle list lib.a $T/sycl/good
says "lib.a(cut.o): at offset 0x" gfx90a sycl-spir64
status 2 fatbundle extract lib.a -o never
absent never
finds damaged lib.a
says cut.o
cp $T/hip/kernel-compressed.o wrong.o
flip wrong.o $(($(offset_of CCOB wrong.o) + 25))
status 0 fatbundle list wrong.o
status 2 fatbundle list --hash wrong.o
says hash
status 2 fatbundle extract wrong.o --index 0 -o never
absent never
status 2 fatbundle thin wrong.o --keep gfx90a -o never
absent never
