# `pack` is reproducible, replaces an image of the same target, and gives objects that link.
hip="hip-amdgcn-amd-amdhsa--gfx90a"
fatbundle pack $T/host/x86_64.o --image spir64=$T/images/add.spv --image $hip=$SRC/add.cl -o fat.o
fatbundle pack $T/host/x86_64.o --image spir64=$T/images/add.spv --image $hip=$SRC/add.cl -o same.o
cmp fat.o same.o
fatbundle pack fat.o --image hip-amdgcn-amd-amdhsa-gfx90a=$SRC/host.c -o fat.o
equal "$(digests fat.o)" "$(file_digests $T/images/add.spv $SRC/host.c)"
equal "$(readelf -SW fat.o | grep -c __CLANG_OFFLOAD_BUNDLE__)" 3
echo 'int triple(int); int main(void) { return triple(0); }' | gcc -x c - -x none fat.o -o app
./app
fatbundle pack $T/hip/kernel.o --image hip-amdgcn-amd-amdhsa--gfx906=$SRC/add.cl --compress -o more.o
gcc -shared more.o $SRC/hip_runtime_stub.c -o libmore.so
prints "3 images" fatbundle list libmore.so
says compressed
