# Intel's runtime under Wine finds embedded kernels, and an AArch64 program registers them under qemu.
. "$TESTS/common/mock_runtime.sh"
with_windows_runtime
fatbundle repair $T/sycl/lost.exe --from $T/sycl/good.exe --embed -o app.exe
absent app.exe.kernels.dll
prints "1 kernels" wine app.exe
fatbundle repair $T/sycl/lost.exe --from $T/sycl/good.exe -o beside.exe
fatbundle repair beside.exe --embed -o whole.exe
rm beside.exe.kernels.dll
x86_64-w64-mingw32-strip whole.exe
prints "1 kernels" wine whole.exe
passes app.exe whole.exe

echo 'int main(void) { return 0; }' | aarch64-linux-gnu-gcc -x c -c - -o host.o
fatbundle pack host.o --image "spir64=$(echo fat/*.bc)" -o member.o
aarch64-linux-gnu-gcc -shared -fPIC runtime.c -Wl,-soname,libsycl.so.8 -o libsycl.so.8
aarch64-linux-gnu-gcc member.o -Wl,--no-as-needed,-rpath,$PWD libsycl.so.8 -o arm
fatbundle repair arm --from good --embed -o arm
prints "$REGISTERED" qemu-aarch64 -L /usr/aarch64-linux-gnu ./arm
