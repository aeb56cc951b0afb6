# `repair` overwrites no stranger beside its output, and keeps a thin archive's members.
ar rcs fat.a $T/mic/fat.o
echo precious > outMIC.a
status 2 fatbundle repair fat.a -o out.a
equal "$(cat outMIC.a)" precious
status 2 fatbundle repair fat.a -o -
cp $T/host/x86_64.o .
ar rcsT thin.a x86_64.o
mkdir elsewhere
fatbundle repair thin.a -o elsewhere/lib.a
cmp <(ar p elsewhere/lib.a) x86_64.o
fatbundle repair $T/sycl/lost --from $T/sycl/good -o app
fatbundle diff app $T/sycl/good
