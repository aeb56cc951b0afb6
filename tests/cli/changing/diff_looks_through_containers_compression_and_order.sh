# `diff` ignores container, compression and order, and names the kernels that differ.
a=openmp-spirv64-unknown-unknown=$T/images/add.spv b=hip-amdgcn-amd-amdhsa--gfx90a=$SRC/add.cl
fatbundle pack --image $a --image $b --compress -o one
fatbundle pack $T/host/x86_64.obj --format offload-binary --image $b --image $a -o other
prints same fatbundle diff one other
fatbundle diff $T/cuda/zstd.fatbin $T/cuda/lz4.fatbin
fatbundle diff $T/sycl/good $T/sycl/device-compressed.o
status 1 fatbundle diff $T/sycl/good $T/sycl/lost
says "removed kernel ScaleKernel"
status 1 fatbundle diff $T/hip/kernel.o $T/hip/libkernels.so
says "added   kernel kernel_b"
status 2 fatbundle diff one missing
cp $T/images/add.spv edited.spv
flip edited.spv 8
fatbundle replace one --image spirv64=edited.spv -o changed
status 1 fatbundle diff one changed
says "changed kernel add_one"
