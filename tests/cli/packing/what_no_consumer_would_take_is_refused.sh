# `pack` refuses what no tool could read, and unless forced the images that would not run.
host=$T/host/x86_64.o spv=$T/images/add.spv
status 2 fatbundle pack $host --image spir64=$spv --compress -o out
says "would not be accepted"
status 2 fatbundle pack --format offload-binary --image spir64=$spv --compress -o out
status 2 fatbundle pack $T/sycl/good --image spir64=$spv -o out
says "linked file"
status 2 fatbundle pack $host --image nonsense=$spv -o out
status 2 fatbundle pack $host --image spir64=$spv --image sycl-spir64-unknown-unknown=$spv -o out
status 2 fatbundle pack $SRC/host.c --image spir64=$spv -o out
status 2 fatbundle pack $host --image spir64=missing -o out
absent out
cp $spv mine.spv
status 2 fatbundle pack --image spir64=mine.spv -o mine.spv
cmp mine.spv $spv
status 2 fatbundle pack $host --image spir64_gen=$T/images/several -o out
says "fatbundle wrap"
status 2 fatbundle pack $T/sycl/device.o --image hip-amdgcn-amd-amdhsa--gfx90a=$SRC/add.cl -o out
says "registration object" "fatbundle replace"
absent out
fatbundle pack $host --image spir64_gen=$T/images/several --force -o out
status 2 fatbundle pack $T/sycl/scale.o --image spir64=$spv -o other
says "lacks 2 kernels"
status 2 fatbundle pack $host --image hip-amdgcn-amd-amdhsa--gfx90a=$spv -o other
says "cannot run"
absent other
prints add_two fatbundle list --kernels out
says intel-gpu-archive 64.12.0.0
