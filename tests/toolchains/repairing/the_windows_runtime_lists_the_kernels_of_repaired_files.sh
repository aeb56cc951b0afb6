# Intel's Windows runtime finds the kernels of repaired libraries, programs and DLLs.
with_windows_runtime
cp $T/sycl/{fill.lib,fill.obj,good.exe,lost.exe} .
fill=$(llvm-nm-22 -gj --defined-only fill.obj | grep '^?fill')
lists_it() {
    prints "1 kernels" wine "$1"
    says Fill
}
echo 'int main(void); __declspec(dllexport) int mark(void) { return 0; }' > mark.c
{
    cat $SRC/kernel_ids.c
    echo 'int mark(void); int (*keep)(void) = mark;'
} > user.c

fatbundle repair fill.lib --compiler "icpx -fno-sycl-device-lib=all -fno-sycl-instrument-device-code" -o linked.lib
fatbundle repair fill.lib --from good.exe -o donated.lib
for library in linked.lib donated.lib; do
    mingw $SRC/kernel_ids.c -Wl,-u,"$fill" $library $SYCL_LIB -o app.exe
    lists_it app.exe
    lld-link-22 /dll /noentry /nodefaultlib "/include:$fill" $library $SYCL_LIB /out:lld.dll
    passes lld.dll
done
fatbundle wrap --from good.exe -o wrapped.obj
mingw $SRC/kernel_ids.c fill.obj wrapped.obj $SYCL_LIB -o app.exe
lists_it app.exe

mingw -g $SRC/kernel_ids.c fill.obj -Wl,--build-id -o debug.exe
for program in lost.exe debug.exe; do
    fatbundle repair $program --from good.exe -o mended.exe
    lists_it mended.exe
    passes mended.exe
    llvm-readobj-22 --all mended.exe mended.exe.kernels.dll > /dev/null
    x86_64-w64-mingw32-strip mended.exe
    lists_it mended.exe
done
mingw -shared mark.c fill.obj -o mark.dll
mingw user.c mark.dll -o user.exe
prints "0 kernels" wine user.exe
fatbundle repair mark.dll --from good.exe -o mark.dll
lists_it user.exe

# With enough sections the headers are full, and must grow.
for count in 1 2 3 4 5 6; do
    seq $count | sed 's/.*/__attribute__((section(".s&"))) int v& = 1;/' > sections.c
    mingw -s $SRC/kernel_ids.c sections.c fill.obj -o full.exe
    fatbundle repair full.exe --from good.exe -o full.exe
    lists_it full.exe
done
