# Edited objects with section groups and debug data link and run, for ELF and COFF.
cat > user.cpp << 'END'
template <int N> __attribute__((noinline)) int times(int x) { return N * x; }
int (*pointer)(int) = times<2>;
extern "C" int entry() { return pointer(3) + times<4>(9) - 42; }
int main() { return entry(); }
END
image="--image sycl-spir64-unknown-unknown=$T/images/add.spv"
clang++-22 -g -O1 -faddrsig -ffunction-sections -c user.cpp
fatbundle pack user.o $image -o fat.o
fatbundle extract fat.o --host -o elf
for object in fat.o elf/host-fat.o; do
    for linker in bfd gold "lld -Wl,--icf=safe,--fatal-warnings"; do
        g++ -B$LLVM/bin -fuse-ld=$linker $object -o app
        ./app
    done
    llvm-dwarfdump-22 --verify --quiet $object
done
clang++-22 $WINDOWS -g -gcodeview -O1 -c user.cpp -o user.obj
fatbundle pack user.obj $image -o fat.obj
fatbundle extract fat.obj --host -o coff
with_windows_runtime
for object in fat.obj coff/host-fat.obj; do
    lld-link-22 /wx /debug /entry:entry /subsystem:console /nodefaultlib $object /out:app.exe
    wine app.exe
done
