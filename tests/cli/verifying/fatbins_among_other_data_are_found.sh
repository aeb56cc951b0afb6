# A fatbin outside its section is device code. It is numbered after the others, and stray magic numbers are not.
for section in .rodata .data .ldata; do
    cat > data.s <<EOF
.section $section,"a"
.long 0xba55ed50, 0x100001, 99, 0
.byte 1, 2, 3
.incbin "$T/cuda/zstd.fatbin"
.section .note.GNU-stack,"",@progbits
EOF
    gcc -shared -w -Wa,-W data.s $T/hip/kernel.o -o libmixed.so
    equal "$(targets libmixed.so)" "$(targets $T/hip/kernel.o $T/cuda/zstd.fatbin)"
    equal "$(digests libmixed.so)" "$(digests $T/hip/kernel.o $T/cuda/zstd.fatbin)"
    passes libmixed.so --runs-on sm_80,gfx90a
done
