# Offload binaries of version 2 are read, also one inside another.
cp $CRAFTED/{inner,outer} .
equal "$(targets inner)" "openmp-amdgcn-amd-amdhsa--gfx90a openmp-amdgcn-amd-amdhsa--gfx1100"
fatbundle llvm-offload-binary outer --image=file=found,arch=gfx1100
equal "$(cat found)" second
prints offload-binary fatbundle list outer --target gfx1100
