# DLLs and programs of MinGW's and LLVM's linkers, and NVIDIA's own signed DLL, run after thinning and after growing.
with_windows_runtime
. "$TESTS/common/linked_files.sh"
# The mark of `thin` is an entry for sm_999.
runs() { wine "$@" | tr -d '\r' | sed /sm_999/d; }
{
    cat sm_90.cubin
    head -c 900000 /dev/zero | tr '\0' x
} > large.cubin
ln -s $LLVM/bin/ld.lld .
for linker in bfd lld; do
    for file in modules.dll app.exe; do
        link=(mingw -O1 -I. -B. "-fuse-ld=$linker" -DBY_INSTRUCTION=third)
        if [ $file = app.exe ]; then
            "${link[@]}" main.c $SRC/modules.{c,S} -o $file
        else
            echo 'EXPORTS report' > modules.def
            "${link[@]}" -shared modules.def $SRC/modules.{c,S} -o $file
            mingw main.c $file -o app.exe
        fi
        runs app.exe > before
        cp $file original
        prints 'left 1 module in place' fatbundle thin $file --for sm_90 -o $file
        [ $(($(wc -c < original) - $(wc -c < $file))) -gt 1150000 ] || fail "too little was saved: $said"
        equal "$(runs app.exe)" "$(grep -v sm_80 before)"
        llvm-readobj-22 --all $file > /dev/null
        fatbundle thin $file --for sm_90 -o again
        cmp $file again
        fatbundle replace $file --image sm_90=large.cubin --index 1 -o $file
        x86_64-w64-mingw32-strip $file
        prints "$(file_digests large.cubin)" digests $file
        equal "$(runs app.exe | grep -v module1)" "$(grep -v 'sm_80\|module1' before)"
    done
done

echo 'int curandCreateGeneratorHost(void **, int), curandGenerate(void *, unsigned *, long long);
int printf(const char *, ...);
int main(void) {
    void *generator;
    unsigned numbers[4];
    return curandCreateGeneratorHost(&generator, 101) || curandGenerate(generator, numbers, 4)
        || printf("%u", numbers[3]) < 0;
}' > random.c
dll=curand64_10.dll
cp "$(find $TOOLCHAINS/corpus/curand-windows/unpacked -name $dll)" .
mingw random.c $dll -o random.exe
expected=$(runs random.exe)
status 2 fatbundle thin $dll --for sm_90 -o $dll
says signature --force
prints 'void its signature' fatbundle thin $dll --for sm_90 --force -o $dll
equal "$(runs random.exe)" "$expected"
# cuobjdump for Linux reads no PE file.
x86_64-w64-mingw32-objcopy -O binary -j .nv_fatb $dll fatbins
equal "$(cuobjdump -lelf fatbins | grep -o 'sm_[0-9]*' | sort -u)" sm_90
