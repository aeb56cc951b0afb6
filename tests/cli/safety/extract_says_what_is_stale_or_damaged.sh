# `extract` names the files of an earlier extraction, and a wrong hash at any depth. `verify` finds that too.
id=hip-amdgcn-amd-amdhsa--gfx90a
fatbundle extract $T/hip/kernel.o -o new/parts
status 0 fatbundle extract $T/hip/kernel.o -o new/parts
never_says warning
fatbundle thin $T/hip/kernel.o --keep gfx90a -o kernel.o
status 0 fatbundle extract kernel.o -o new/parts
says "2 files of an earlier extraction" gfx1100

fatbundle pack --compress-version 2 --image $id="$(echo new/parts/0-*gfx90a*)" -o inner.bundle
flip inner.bundle 16
status 2 fatbundle extract inner.bundle -o never/made
absent never
objcopy --add-section __CLANG_OFFLOAD_BUNDLE__$id=inner.bundle $T/host/x86_64.o fat.o
status 0 fatbundle extract fat.o -o nested
says warning "do not match the hash"
finds damaged fat.o
no_temporary_files
