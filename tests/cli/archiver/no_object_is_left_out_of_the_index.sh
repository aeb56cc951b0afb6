# An object whose symbols cannot be read is refused, as no linker would find it through the index.
head -c 200 $T/host/x86_64.o > cut.o
printf '\xcf\xfa\xed\xfe%060d' 0 > mach.o
cp $T/host/x86_64.o good.o
for file in cut.o mach.o; do
    status 2 fatbundle ar rcs never.a good.o $file
    says "$file cannot be indexed"
done
fatbundle llvm-offload-binary -o package --image=file=cut.o,triple=spirv64,kind=openmp
status 1 fatbundle llvm-offload-binary package --archive --image=file=never.a
says "cannot be indexed"
absent never.a

fatbundle ar rcS x.a good.o cut.o
cp x.a before.a
status 1 fatbundle ranlib x.a
cmp x.a before.a
fatbundle ar d x.a cut.o
prints "triple in good.o" nm -s x.a
