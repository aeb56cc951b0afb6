# `thin` reaches into a fatbin that is stored as one image, and counts a kernel's last image in each module.
fatbin=$T/cuda/plain.fatbin
fatbundle extract $fatbin --target sm_80 -o parts
fatbundle pack --image openmp-nvptx64-nvidia-cuda=$fatbin \
    --image "openmp-nvptx64-nvidia-cuda--sm_80=$(echo parts/*.cubin)" -o fat.bundle
fatbundle thin fat.bundle --drop compute_90 -o out
fatbundle list out --target sm_90
status 1 fatbundle list out --target compute_90

fatbundle pack $T/host/x86_64.o --image sycl-nvptx64-nvidia-cuda=$fatbin -o fat.o
for choice in --keep --for; do
    fatbundle thin fat.o $choice sm_90 -o out
    fatbundle list out --target sm_90
    status 1 fatbundle list out --target sm_80
done

# Two modules with the same kernel, of which one has no code for gfx1100.
fatbundle thin $T/hip/kernel.o --keep gfx90a -o one.o
ld -r --allow-multiple-definition one.o $T/hip/kernel.o -o merged.o
fatbundle thin merged.o --keep gfx90a -o out
status 2 fatbundle thin merged.o --keep gfx1100 -o never
says 'last image' kernel_a
absent never
