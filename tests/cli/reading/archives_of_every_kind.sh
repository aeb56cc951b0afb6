# Members are read from thin archives and under repeated names.
mkdir a b
cp $T/sycl/scale.o a/x.o
cp $T/hip/kernel.o b/x.o
echo text > notes.txt
ar qcs twice.a a/x.o notes.txt b/x.o
ar rcsT thin.a a/x.o b/x.o
for library in twice.a thin.a; do
    equal "$(digests $library)" "$(digests a/x.o b/x.o)"
done
prints "x.o#2" fatbundle list twice.a
fatbundle extract twice.a --member 'x.o#2' -o second
equal "$(file_digests second/[0-9]*)" "$(digests b/x.o)"
fatbundle extract twice.a --host -o all
equal "$(cd all && echo host-*)" "host-notes.txt host-x.o host-x~2.o"
rm b/x.o
status 2 fatbundle list thin.a
says "thin.a(b/x.o)"
