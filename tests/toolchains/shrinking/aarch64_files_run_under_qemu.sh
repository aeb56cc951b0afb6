# AArch64 programs and libraries keep their pages of 64 KiB, and a module that `adrp` reaches stays in place.
CC="aarch64-linux-gnu-gcc" STRIP=aarch64-linux-gnu-strip NM=aarch64-linux-gnu-nm
RUN="qemu-aarch64 -p 65536 -L /usr/aarch64-linux-gnu"
. "$TESTS/common/linked_files.sh"
ln -s $LLVM/bin/ld.lld .
for flags in -shared -pie -no-pie '-shared -B. -fuse-ld=lld -Wl,-z,pack-relative-relocs'; do
    build $flags
    thins 900000
    survives $STRIP 'patchelf --set-rpath /nowhere/in/particular'
    equal "$(readelf -lW $file | awk '$1 == "LOAD" { print $NF }' | sort -u)" 0x10000
    build $flags -DBY_INSTRUCTION=second
    prints 'an instruction' fatbundle thin $file --for sm_90 --dry-run
    thins 800000
done

echo 'int curandCreateGeneratorHost(void **, int), curandGenerate(void *, unsigned *, long), printf(const char *, ...);
int main(void) {
    void *generator;
    unsigned numbers[4];
    return curandCreateGeneratorHost(&generator, 101) || curandGenerate(generator, numbers, 4)
        || printf("%u", numbers[3]) < 0;
}' > random.c
cp "$(find $TOOLCHAINS/corpus/curand-aarch64/unpacked -name libcurand.so.10)" .
$CC random.c libcurand.so.10 -Wl,-rpath,"$PWD" -o random
expected=$($RUN ./random)
prints '%)' fatbundle thin libcurand.so.10 --for gh200 -o libcurand.so.10
equal "$($RUN ./random)" "$expected"
equal "$(cuobjdump -lelf libcurand.so.10 | grep -o 'sm_[0-9]*' | sort -u)" sm_90
