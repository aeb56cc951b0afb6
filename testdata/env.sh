# shellcheck shell=bash
# The real toolchains as shell functions, for make.sh and the toolchain tests.
# Needs TOOLCHAINS (where `cargo xtask toolchains` installs) and SRC (testdata/src).
export DPCPP="$TOOLCHAINS/dpcpp-2025" DPCPP22="$TOOLCHAINS/dpcpp-2022" CUDA="$TOOLCHAINS/cuda"
export CUDA_13_5="$TOOLCHAINS/cuda-13.5/nvidia/cu13"
export INTEL="$DPCPP/bin/compiler" LLVM=/usr/lib/llvm-22 LLVM19=/usr/lib/llvm-19
export K1OM="$TOOLCHAINS/k1om/bin/x86_64-conda-linux-gnu" SYCL_WINDOWS="$TOOLCHAINS/sycl-windows"
export PATH="$PATH:$DPCPP/bin" OCL_ICD_VENDORS="$DPCPP/etc/OpenCL/vendors"
export SYCL_RUNTIME="-L$DPCPP/lib -lsycl -lintlc -Wl,-rpath,$DPCPP/lib"
export OMP_RUNTIME="-L$LLVM/lib -lomptarget -lomp -Wl,-rpath,$LLVM/lib"
export OMP="-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu" WINDOWS=--target=x86_64-pc-windows-msvc
export WINEDEBUG=-all WINEPREFIX="$TOOLCHAINS/wine"

sycl() { icpx -fsycl "$@"; }
sycl_link() { icpx -fsycl "$@" -Wl,-rpath,"$DPCPP/lib"; }
with_2022() { LD_LIBRARY_PATH="$DPCPP22/lib" OCL_ICD_VENDORS="$DPCPP22/etc/OpenCL/vendors" PATH="$DPCPP22/bin:$PATH" "$@"; }
sycl_windows() { "$INTEL/clang++" -fsycl "$WINDOWS" "$@"; }
sycl_windows_link() { icpx -fsycl "$WINDOWS" -fno-sycl-device-lib=all -fno-sycl-instrument-device-code -fsycl-link "$@"; }
mingw() { x86_64-w64-mingw32-gcc "$@"; }
hip() { clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx90a,gfx1100 -O2 "$@"; }
nvcc() {
    "$CUDA/bin/nvcc" -ccbin g++ -I"$CUDA/targets/x86_64-linux/include" \
        -gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]' "$@"
}
nvcc_13_5() { "$CUDA_13_5/bin/nvcc" -ccbin g++ "$@"; }
cuobjdump() { "$CUDA/bin/cuobjdump" "$@"; }

mic_host() { gcc -c -fdollars-in-identifiers "$@"; }
# k1om OUTPUT SOURCE [-DNAME=VALUE]...
k1om() {
    local output=$1
    shift
    gcc -E -P -fdollars-in-identifiers -DDEVICE "$@" | "$K1OM-as" --64 -march=k1om -o "$output"
}
k1om_ld() { "$K1OM-ld" -m elf_k1om "$@"; }
