# `--disassemble` prints the chosen kernel and no other, with each vendor's disassembler.
export PATH=$TOOLCHAINS/cuda-tools/bin:$PATH TMPDIR=$PWD
instructions() { grep -oE '/\*[0-9a-f]{4}\*/ +[A-Z0-9.]+' | awk '{ print $2 }'; }
status 0 fatbundle kernels $T/cuda/zstd.fatbin --kernel shift --target sm_90 --disassemble
says _Z5shiftPii EXIT
never_says scale
equal "$(instructions <<<"${said-}")" \
    "$(cuobjdump -sass -arch sm_90 -fun _Z5shiftPii $T/cuda/zstd.fatbin | instructions)"

status 0 fatbundle kernels $T/hip/libkernels.so --kernel kernel_b --disassemble
equal "$(grep -c s_endpgm <<<"${said-}")" 2
says "kernel_b for gfx90a" "kernel_b for gfx1100"

# Debian's ocloc looks for its disassembler under a name that only a development package has.
ln -s /usr/lib/x86_64-linux-gnu/libiga64.so.1 libiga64.so
LD_LIBRARY_PATH=$PWD prints EOT fatbundle kernels $T/images/patchtokens --kernel add_two --disassemble
no_temporary_files
