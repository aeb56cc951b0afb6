# `pack` on an archive needs exactly one member named, and keeps the index.
image="--image spir64=$T/images/add.spv"
mkdir a
cp $T/host/x86_64.o x.o
cp $T/mic/pmgrid.o a/x.o
ar qcs lib.a x.o a/x.o
status 2 fatbundle pack lib.a $image -o out.a
says "x.o#1, x.o#2"
status 2 fatbundle pack lib.a --member x.o $image -o out.a
status 1 fatbundle pack lib.a --member y.o $image -o out.a
absent out.a
fatbundle pack lib.a --member 'x.o#2' $image -o out.a
prints "x.o#2" fatbundle list out.a
prints "pmgrid_mp_masterproc_ in x.o" nm -s out.a
