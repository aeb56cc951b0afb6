# A packed MIC image survives each ELF and PE linker's garbage collection.
fatbundle pack $T/host/x86_64.obj --image mic=$T/mic/device.so -o record.obj
lld-link-22 /dll /noentry /nodefaultlib /opt:ref record.obj /out:lld.dll
mingw -shared -s record.obj -o mingw.dll
for file in lld.dll mingw.dll; do
    equal "$(digests $file)" "$(file_digests $T/mic/device.so)"
done
fatbundle pack $T/host/x86_64.o --image mic=$T/mic/device.so -o record.o
for linker in bfd gold lld; do
    gcc -B$LLVM/bin -fuse-ld=$linker -shared -s -Wl,--gc-sections record.o -o libx.so
    equal "$(digests libx.so)" "$(file_digests $T/mic/device.so)"
done
