# `lib` creates, lists, extracts and removes, and refuses the wrong machine.
cp $T/host/x86_64.obj a.obj
cp $T/sycl/fill.obj b.obj
fatbundle lib /NOLOGO -Out:x.lib /MACHINE:x64 a.obj
fatbundle lib x.lib b.obj a.obj
equal "$(fatbundle lib /list x.lib | xargs)" "a.obj b.obj"
fatbundle lib /extract:B.OBJ /out:taken.obj x.lib
cmp taken.obj b.obj
fatbundle lib /remove:a.obj x.lib
equal "$(fatbundle lib -LIST x.lib)" b.obj
status 2 fatbundle lib /machine:arm64 /out:never.lib a.obj
says x86_64
status 2 fatbundle lib /out:never.lib $T/host/x86_64.o
status 1 fatbundle lib /remove:none.obj x.lib
status 2 fatbundle lib /def:x.def /out:never.lib
absent never.lib
