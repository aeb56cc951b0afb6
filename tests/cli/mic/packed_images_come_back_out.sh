# MIC and GFX images that `pack` puts in are found again, also after a link.
for host in x86_64.o x86_64.obj; do
    fatbundle pack $T/host/$host --image mic=$T/mic/tripleMIC.o --image gfx=$T/images/add_one.isa -o fat
    equal "$(digests fat)" "$(file_digests $T/mic/tripleMIC.o $T/images/add_one.isa)"
    prints .micobj objdump -h fat
    says .gfxobj
done
fatbundle pack --image mic=$T/mic/device.so -o record.o
prints "8 OBJECT  GLOBAL HIDDEN" readelf -sW record.o
fatbundle pack record.o --image mic=$T/mic/device.so -o again.o
equal "$(digests again.o)" "$(digests record.o)"
gcc -s $SRC/mic_main.c $T/mic/triple.o record.o -Wl,--gc-sections -o app
./app
equal "$(digests app)" "$(file_digests $T/mic/device.so)"
status 2 fatbundle pack $T/host/x86_64.o --image mic=$T/host/x86_64.o -o never
cat $SRC/host.c $T/images/add_one.isa > wrapped
fatbundle pack $T/host/x86_64.obj --image gfx=wrapped -o x.obj
prints add_one fatbundle list --kernels x.obj
fatbundle pack $T/host/x86_64.obj --image mic=$T/mic/tripleMIC.o -o y.obj
fatbundle xilib -qoffload-build /out:z.lib y.obj
equal "$(ar t zMIC.a)" yMIC.o
