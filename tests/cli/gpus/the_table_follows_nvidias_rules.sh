# Cubins for sm_80 and sm_90 serve their major version, and compute_90 all later GPUs.
equal "$(answers $T/cuda/cuda.o 7.5,8.0,8.6,8.9,9.0,10.0,12.0)" "no native native native native jit jit"
prints "runs natively on sm_80, sm_86, sm_87, sm_89, sm_90; through the JIT on sm_100" fatbundle gpus $T/cuda/cuda.o
says Hopper H100 "13.2 (r595)" "native*" Tegra
never_says gfx

# One module without code for a GPU makes the answer partial, and its kernels are named.
fatbundle thin $T/cuda/cuda.o --drop sm_80 -o hopper.o
ar rcs both.a $T/cuda/cuda.o hopper.o
prints "runs in part on sm_89" fatbundle gpus both.a --gpu 'RTX 4090'
says "nothing in 1 of 2 modules" "shift(int*, int)"

# A copy is counted once, and a file without device code not at all.
mkdir dist
cp $T/cuda/cuda.o hopper.o $T/host/x86_64.o dist
cp hopper.o dist/again.o
prints "nothing in 1 of 2 modules" fatbundle gpus dist --gpu sm_89
prints "no code for any GPU" fatbundle gpus $T/host/x86_64.o

prints "| Hopper | sm\_90 | native |" fatbundle gpus dist --format markdown
prints "::notice title=fatbundle gpus::dist: runs natively on sm_90" fatbundle gpus dist --format github
status 2 fatbundle gpus dist --gpu h1000
says "did you mean H100"
