# --require-target fails unless every kernel has an image for the target.
passes $T/hip/libkernels.so --require-target gfx90a --require-target 'gfx11*'
finds target-missing $T/cuda/cuda.o --require-target sm_100
says sm_80 sm_90
ar rcs lib.a $T/hip/kernel.o $T/cuda/cuda.o
passes lib.a --require-target sm_90
fatbundle extract $T/hip/libkernels.so --kernel kernel_b --target gfx90a -o parts
fatbundle pack $T/host/x86_64.o --image "hip-amdgcn-amd-amdhsa--gfx90a=$(echo parts/*.hsaco)" -o second.o
ar rs lib.a second.o
finds target-incomplete lib.a --require-target gfx1100
says second.o kernel_b
fatbundle thin $T/hip/kernel.o --drop gfx1100 -o namesake.o
ar rcs same.a $T/hip/kernel.o namesake.o
finds target-incomplete same.a --require-target gfx1100
says namesake.o
: > nothing
fatbundle pack --image spir64=nothing -o bundle
finds target-missing bundle --require-target spir64
for object in hip/kernel.o hip/kernel-rdc.o cuda/cuda.o; do
    fatbundle thin $T/$object --drop '*' --force -o none.o
    finds device-code-removed none.o
done
