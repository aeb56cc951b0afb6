# GCC's offload sections and external HIP code are named rather than passed over.
objcopy --add-section .gnu.offload_lto_.decls.1=$SRC/host.c $T/host/x86_64.o gcc.o
prints undecoded fatbundle list gcc.o
says gcc-offload
doubts undecoded gcc.o
printf '.section .hipFatBinSegment,"aw"\n.balign 8\n.long 0x4b504948, 1\n.quad 0, 0\n' | as -o external.o
prints external fatbundle list external.o
doubts device-code-external external.o
