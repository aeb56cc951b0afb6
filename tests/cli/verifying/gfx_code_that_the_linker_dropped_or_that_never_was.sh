# `verify` tells GFX code that a link dropped from code that was never compiled.
fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o x.obj
finds gfx-missing $T/sycl/good.exe --against x.obj
says xilink
finds link-plain-linker --link -- link /nologo /dll x.obj /out:app.dll
passes --link -- xilink /dll x.obj
fatbundle lib /out:x.lib x.obj
passes x.lib --require-target gfx
doubts gfx-missing $T/sycl/good.exe --against x.lib
fatbundle lib /out:plain.lib $T/host/x86_64.obj
finds target-missing plain.lib --require-target gfx
says "no device code at all"
objcopy --add-section _ILDATA=$SRC/host.c $T/host/x86_64.obj ipo.obj
finds target-missing ipo.obj --require-target gfx
says _ILDATA
