# `--runs-on` passes machine code, notes the JIT, and fails at a gap or where nothing runs.
passes $T/cuda/cuda.o --runs-on '8.0;8.6 9.0+PTX'
passes $T/cuda/cuda.o --runs-on sm_120 --cuda-driver 13.2
says "note[gpu-needs-jit]" "1 module"
finds cuda-driver-too-old $T/cuda/cuda.o --runs-on sm_120 --cuda-driver 580.65.06
finds gpu-unsupported $T/cuda/cuda.o --runs-on t4
says "no kernel image is available" "-gencode arch=compute_75,code=sm_75"
finds gpu-unsupported $T/hip/libkernels.so --runs-on mi300x
says hipErrorNoBinaryForGpu --offload-arch=gfx942
never_says HSA_OVERRIDE
finds gpu-unsupported $T/hip/libkernels.so --runs-on "AMD Radeon RX 7600"
says HSA_OVERRIDE_GFX_VERSION=11.0.0

fatbundle thin $T/cuda/cuda.o --drop sm_80 -o hopper.o
ar rcs both.a $T/cuda/cuda.o hopper.o
finds gpu-partial both.a --runs-on sm_80
status 1 fatbundle verify both.a --runs-on sm_80 --ignore-kernel scale
says "shift(int*, int)"
passes both.a --runs-on sm_80 --ignore-kernel scale --ignore-kernel 'shif?'

# In a folder, only the files with code for a GPU's maker are asked, and one must have some.
mkdir -p dist/extra
cp $T/cuda/cuda.o $T/hip/libkernels.so $T/host/x86_64.o dist
passes dist --runs-on sm_80,gfx90a
finds gpu-unsupported dist --runs-on pvc
cp hopper.o dist/extra
finds gpu-unsupported dist --runs-on sm_80
passes dist --runs-on sm_80 --exclude 'extra/*'
passes dist --runs-on sm_80 --exclude hopper.o

# An unset variable must not turn the gate off.
status 2 fatbundle verify dist --runs-on ''
status 2 fatbundle verify dist --runs-on sm_80 --cuda-driver newest
