# `thin` refuses to drop a kernel's last image, a pattern without a match, and a GPU that nothing in the file runs on.
status 2 fatbundle thin $T/sycl/libscale.a --drop spir64 -o out
says ScaleKernel --force
status 1 fatbundle thin $T/hip/kernel.o --keep gfx90a --keep gfx90x -o out
says gfx90x gfx1100
status 2 fatbundle thin $T/hip/libkernels.so --for gfx942 -o out
says "none of its device code runs on gfx942" --force
absent out
fatbundle thin $T/sycl/scale.o --drop spir64 --force -o out
status 0 readelf -SW out
never_says __CLANG
never_says .tgtsym
