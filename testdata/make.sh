#!/usr/bin/env bash
# Builds every file in testdata/ from src/ with the real toolchains. Run it through `cargo xtask testdata`,
# which provides an empty working folder, OUT and XTASK.
# shellcheck disable=SC2086 # The flag variables of env.sh are word lists.
set -euo pipefail
# shellcheck source=testdata/env.sh
. "$SRC/../env.sh"
cp "$SRC"/* .
keep() { mkdir -p "$OUT/$1" && cp "${@:2}" "$OUT/$1/"; }

# Plain hosts
gcc -O2 -g -fdebug-prefix-map="$PWD"=. -c host.c -o x86_64.o
clang-22 -O2 --target=i386-linux-gnu -c host.c -o i386.o
clang-22 -O2 --target=powerpc-linux-gnu -c host.c -o ppc32.o
clang-22 -O2 --target=s390x-linux-gnu -c host.c -o s390x.o
clang-22 -O2 "$WINDOWS" -mno-incremental-linker-compatible -c host.c -o x86_64.obj
mingw -O2 -Wa,-mbig-obj -c host.c -o bigobj.obj
clang-22 -O2 -flto -c host.c -o lto.o
keep host x86_64.o i386.o ppc32.o s390x.o x86_64.obj bigobj.obj lto.o

# SYCL: DPC++ 2025 for Linux
g++ -O2 -c main.cpp
sycl -O2 -fPIC -c scale.cpp
sycl -O2 -fPIC -fsycl-device-obj=spirv -c scale.cpp -o scale-spirv.o
sycl -O2 -fPIC --offload-new-driver -c scale.cpp -o scale-new-driver.o
sycl -O2 -fPIC -fsycl-targets=spir64_x86_64,spir64 -c scale.cpp -o scale-aot.o
ar rcsD libscale.a scale.o x86_64.o
sycl -fPIC -fsycl-link scale.o -o device.o
sycl -fPIC -fsycl-link --offload-compress scale.o -o device-compressed.o
sycl -fPIC -fsycl-link -fsycl-targets=spir64_x86_64,spir64 scale-aot.o -o device-cpu-aot.o
plain_link() { g++ "$@" -L"$DPCPP/lib" -lsycl -lintlc -Wl,--allow-shlib-undefined; }
plain_link main.o scale.o device.o -s -o good
plain_link main.o scale.o -s -o lost
keep sycl main.o scale.o scale-spirv.o scale-new-driver.o libscale.a device.o device-compressed.o device-cpu-aot.o good lost

# SYCL: DPC++ 2025 for Windows
sycl_windows -mno-incremental-linker-compatible -c bare_kernel.cpp -o fill.obj
sycl_windows_link fill.obj -o device.obj
llvm-lib-22 /out:fill.lib fill.obj x86_64.obj
mingw -s kernel_ids.c fill.obj device.obj "$SYCL_WINDOWS/Library/lib/sycl8.lib" -Wl,--no-insert-timestamp -o good.exe
mingw -s kernel_ids.c fill.obj -Wl,--no-insert-timestamp -o lost.exe
keep sycl fill.obj fill.lib device.obj good.exe lost.exe

# Intel GPU images
ocloc compile -q -file add.cl -device tgllp --format zebin -output zebin -output_no_suffix
ocloc compile -q -file add.cl -device tgllp --format patchtokens -output patchtokens -output_no_suffix
ocloc compile -q -file add.cl -device tgllp,skl -output several -output_no_suffix
IGC_ShaderDumpEnable=1 IGC_DumpToCustomDir=dump ocloc compile -q -file add.cl -device tgllp -output dumped
cp zebin.spv add.spv
cp "$(grep -l add_one dump/*.isa | head -n 1)" add_one.isa
keep images add.spv zebin patchtokens several add_one.isa

# OpenMP: clang 22
clang-22 $OMP -O2 -fPIC -c omp_lib.c
clang-22 $OMP -L"$LLVM/lib" -r omp_lib.o -o omp_linked.o
gcc -O2 -c omp_main.c
gcc omp_main.o omp_linked.o -L"$LLVM/lib" -lomptarget -lomp -s -o omp_good
gcc omp_main.o omp_lib.o -L"$LLVM/lib" -lomptarget -lomp -s -o omp_lost
keep openmp omp_lib.o omp_linked.o omp_good omp_lost

# HIP and stand-alone containers: LLVM 22 and 19
hip -fPIC -c kernel.hip -o kernel.o
hip -fPIC --offload-compress -c kernel.hip -o kernel-compressed.o
hip -fPIC -fgpu-rdc --no-offload-new-driver -c kernel.hip -o kernel-rdc.o
hip -fPIC -Dkernel_a=kernel_b -c kernel.hip -o second.o
hip "$WINDOWS" -mno-incremental-linker-compatible -c kernel.hip -o kernel.obj
gcc -shared -fPIC -s kernel-compressed.o second.o hip_runtime_stub.c -o libkernels.so
hip --offload-device-only --no-offload-new-driver -c kernel.hip -o kernel.hipfb
keep hip kernel.o kernel-compressed.o kernel-rdc.o kernel.obj libkernels.so kernel.hipfb
ids=-targets=host-x86_64-unknown-linux-gnu-,hip-amdgcn-amd-amdhsa--gfx90a,openmp-spirv64-unknown-unknown-
inputs="-input=host.c -input=add.cl -input=add.spv"
clang-offload-bundler-22 -type=bc $ids $inputs -output=plain.bundle
clang-offload-bundler-22 -type=bc $ids $inputs -compress -output=v3.bundle
clang-offload-bundler-19 -type=bc $ids $inputs -compress -output=v2.bundle
clang-offload-bundler-22 -type=i $ids -input=host.c -input=add.cl -input=kernel.hip -output=text.bundle
llvm-offload-binary-22 -o two.offload --image=file=add.spv,triple=spirv64-intel,kind=openmp \
    --image=file=lto.o,triple=amdgcn-amd-amdhsa,arch=gfx90a,kind=hip
keep containers plain.bundle v2.bundle v3.bundle text.bundle two.offload

# CUDA: nvcc 13
nvcc -c kernel.cu -o cuda.o
nvcc -rdc=true -c kernel.cu -o cuda-rdc.o
nvcc -fatbin --compress-mode=none kernel.cu -o plain.fatbin
nvcc -fatbin -Xfatbin=-compress-all --compress-mode=size kernel.cu -o zstd.fatbin
nvcc -fatbin -Xfatbin=-compress-all --compress-mode=speed kernel.cu -o lz4.fatbin
nvcc -c -Xcompiler -fPIC used.cu -o used.o
keep cuda cuda.o cuda-rdc.o used.o plain.fatbin zstd.fatbin lz4.fatbin

# CUDA 13.5, and the code that lies outside fatbins
nvcc_13_5 -fatbin --concat -lineinfo -Xfatbin=-compress-all -gencode 'arch=compute_80,code=[sm_80,compute_80]' \
    -gencode 'arch=compute_90,code=[sm_90,compute_90]' -gencode arch=compute_89,code=sm_89 \
    -gencode arch=compute_100f,code=sm_100f -gencode arch=compute_120,code=sm_120 kernel.cu -o concatenated.fatbin
nvcc_13_5 -std=c++20 --enable-tile -gencode 'arch=compute_90,code=[sm_90,compute_90]' \
    -gencode arch=compute_100,code=sm_100 -Xcompiler -fPIC -c tile.cu -o tile.o
for gpu in sm_80 sm_86 sm_90 sm_100a; do
    nvcc_13_5 -cubin -arch=$gpu kernel.cu -o $gpu.cubin
done
for gpu in gfx90a gfx1100 gfx1101 gfx11-generic; do
    clang-22 -x hip -nogpulib -nogpuinc -O2 --offload-arch=$gpu --offload-device-only --no-gpu-bundle-output \
        kernel.hip -o $gpu.hsaco
done
gcc -shared -fPIC -s kernel.o hip_runtime_stub.c -o libhost.so
/usr/bin/python3 stores.py libhost.so gfx90a.hsaco gfx1100.hsaco
keep stores concatenated.fatbin tile.o sm_*.cubin gfx*.hsaco libdemo.so ./*.kpack ./*.aks2 demo.metallib

# MIC: the K1OM assembler and linker of binutils 2.36, rearranged as icc arranges its objects
mic_pair() {
    mic_host mic.S "${@:2}" -o "$1.o"
    k1om "$1MIC.o" mic.S "${@:2}"
}
mic_pair triple -DNAME=triple -DBUILD=icc01
mic_pair rebuilt -DNAME=triple -DBUILD=icc02
mic_pair solver -DNAME=solver -DBUILD=icc01 -DCALLS=pmgrid_mp_masterproc_
printf 'int pmgrid_mp_masterproc_(void) { return 1; }\n' | gcc -O2 -c -x c - -o pmgrid.o
"$XTASK" icc-layout triple.o tripleMIC.o fat.o
"$XTASK" icc-layout solver.o solverMIC.o fat-solver.o
ld -r fat.o fat-solver.o -o merged.o
k1om beginMIC.o mic_ends.S -DBEGIN
k1om endMIC.o mic_ends.S
k1om_ld -shared -z max-page-size=4096 -z noseparate-code -soname libcoi_device.so.0 endMIC.o -o libcoi_device.so.0
k1om_ld -shared -z max-page-size=4096 -z noseparate-code beginMIC.o tripleMIC.o endMIC.o libcoi_device.so.0 -o device.so
gcc -c mic_ends.S -DBEGIN -o begin.o
gcc -c mic_ends.S -DIMAGE='"device.so"' -o end.o
gcc -c mic_ends.S -o end-without-image.o
gcc -O2 mic_main.c begin.o triple.o end.o -o program
objcopy --add-section .micobj=tripleMIC.o program
strip program -o program-stripped
gcc -O2 -s mic_main.c begin.o rebuilt.o end.o -o program-mismatched
gcc -O2 -s mic_main.c begin.o triple.o end-without-image.o -o program-lost
keep mic triple.o tripleMIC.o rebuilt.o rebuiltMIC.o solver.o solverMIC.o pmgrid.o fat.o fat-solver.o merged.o device.so \
    program program-stripped program-mismatched program-lost
