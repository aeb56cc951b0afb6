# AMD's runtime finds only ids with an empty field for the environment, so `pack` adds that field.
fatbundle pack --image hipv4-amdgcn-amd-amdhsa-gfx90a=$T/stores/gfx90a.hsaco -o kernels.hipfb
equal "$(targets kernels.hipfb)" hipv4-amdgcn-amd-amdhsa--gfx90a
passes kernels.hipfb --runs-on gfx90a
