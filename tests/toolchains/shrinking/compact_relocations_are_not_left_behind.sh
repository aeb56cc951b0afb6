# When fatbins move in an object, its relocations follow. Compact ones (CREL) are not rewritten, so that is refused.
cat > two.s <<EOF
.section .nv_fatbin, "a"
.Lfirst: .incbin "$T/cuda/plain.fatbin"
.Lsecond: .incbin "$T/cuda/plain.fatbin"
.data
.quad .Lfirst, .Lsecond
EOF
clang-22 -c two.s -o usual.o
clang-22 -c -Wa,--crel,--allow-experimental-crel two.s -o compact.o
status 0 fatbundle thin usual.o --keep sm_90 -o thin.o
status 2 fatbundle thin compact.o --keep sm_90 -o never.o
says 'cannot follow'
absent never.o
