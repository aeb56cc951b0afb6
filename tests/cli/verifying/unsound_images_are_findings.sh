# A cut image, one for another target, a missing kernel and a changed digest are each found.
head -c 600 $T/images/add.spv > cut.spv
fatbundle pack --image spir64=cut.spv -o bundle
finds damaged bundle
says SPIR-V
fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=$T/images/add.spv --force -o bundle
finds image-target-mismatch bundle
fatbundle extract $T/hip/kernel.o -o hip
fatbundle pack --image "hip-amdgcn-amd-amdhsa--gfx90a=$(echo hip/0-*)" --force -o bundle
finds image-target-mismatch bundle
says gfx1100
fatbundle replace $T/sycl/device.o --image spir64=$T/images/add.spv --force -o wrong.o
finds kernel-not-in-image wrong.o
says ScaleKernel
passes $T/hip/kernel.o --manifest hip/manifest.json
cp $T/hip/kernel.o changed.o
flip changed.o $(offset_of 'clang version' changed.o)
finds manifest-mismatch changed.o --manifest hip
