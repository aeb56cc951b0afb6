# Our GNU, BSD and COFF archives agree with llvm-ar's, and link, also with LTO.
cp $T/host/{x86_64.o,x86_64.obj,bigobj.obj,lto.o} $T/mic/tripleMIC.o .
cp x86_64.o a_name_longer_than_sixteen.o
members="x86_64.o x86_64.obj bigobj.obj lto.o tripleMIC.o a_name_longer_than_sixteen.o"
index() { llvm-nm-22 --print-armap "$1" 2> /dev/null | sed '/^$/,$d' | sort; }
for format in gnu bsd coff; do
    fatbundle ar --format=$format rcs ours-$format.a $members
    llvm-ar-22 --format=$format rcs theirs-$format.a $members
    equal "$(llvm-ar-22 t ours-$format.a)" "$(fatbundle ar t theirs-$format.a)"
    [ $format = coff ] || equal "$(index ours-$format.a)" "$(index theirs-$format.a)"
    cmp <(llvm-ar-22 p ours-$format.a) <(fatbundle ar p theirs-$format.a)
done
SYM64_THRESHOLD=1 llvm-ar-22 rcs wide.a $T/sycl/scale.o
prints spir64 fatbundle list wide.a
echo 'int triple(int); int main(void) { return triple(0); }' > main.c
fatbundle ar --format=bsd rcs bsd.a x86_64.o
gcc -B$LLVM/bin -fuse-ld=lld main.c bsd.a -o app
./app
fatbundle ar rcs lto.a lto.o
clang-22 -flto -fuse-ld=lld main.c lto.a -o app
./app
gcc -flto -c $SRC/host.c -o slim.o
fatbundle ar rcs slim.a slim.o
gcc -flto main.c slim.a -o app
./app
