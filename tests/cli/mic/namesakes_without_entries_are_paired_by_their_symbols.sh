# Of two members with one name, the one that defines the half's symbols keeps it.
mkdir first second
cp $T/mic/pmgrid.o first/u.o
cp $T/host/x86_64.o second/u.o
cp $T/host/x86_64.o second/uMIC.o
printf '\xb5' | dd of=second/uMIC.o bs=1 seek=18 conv=notrunc status=none
fatbundle ar -qoffload-build qc libx.a first/u.o second/u.o
fatbundle ar -qoffload-build dN 1 libx.a u.o
cmp <(ar p libxMIC.a) second/uMIC.o
