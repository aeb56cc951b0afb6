# An image is given back whole, even if it is a broken ELF file or holds device code itself.
head -c 100 $T/host/x86_64.o > fake
fatbundle pack $T/host/x86_64.o --image openmp-x86_64-pc-linux-gnu=fake --image \
    openmp-aarch64-unknown-linux-gnu=$T/hip/libkernels.so --force -o fat.o
prints opaque fatbundle list --kernels fat.o
fatbundle extract fat.o -o parts
equal "$(file_digests parts/[0-9]*)" "$(file_digests fake $T/hip/libkernels.so)"
