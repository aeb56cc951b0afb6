# GFX code that lld-link drops is found missing, and passes once it is put back.
fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o x.obj
fatbundle lib /out:x.lib x.obj
lld-link-22 /dll /noentry /nodefaultlib /export:triple x.lib /out:app.dll
finds gfx-missing app.dll --against x.obj
finds gfx-missing app.dll --against x.lib
says "x.lib(x.obj)" xilink add_one
llvm-objcopy-22 --add-section ".gfx bin=$T/images/add_one.isa" app.dll finished.dll
passes finished.dll --against x.obj --require-target gfx
prints add_one fatbundle list --kernels finished.dll
