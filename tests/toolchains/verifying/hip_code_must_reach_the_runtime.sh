# Relocatable HIP code that a plain linker took is missed, from every driver; so are images under a wrong id.
for clang in clang-22 clang-19; do
    for driver in --offload-new-driver --no-offload-new-driver; do
        $clang -x hip -nogpulib -nogpuinc -O2 -fPIC --offload-arch=gfx90a -fgpu-rdc $driver -c $SRC/kernel.hip -o k.o
        passes k.o
        finds link-plain-linker --link -- gcc -shared k.o
        if gcc -shared -fPIC k.o $SRC/hip_runtime_stub.c -o libk.so; then
            status 1 fatbundle verify libk.so
        else
            equal $driver --no-offload-new-driver
        fi
    done
done

# stored_as ID IMAGE
stored_as() {
    clang-offload-bundler-22 -type=bc -targets=host-x86_64-unknown-linux-gnu-,$1 -input=/dev/null -input=$2 -output=b
}
for gpu in gfx1151 gfx90a:xnack+; do
    clang-22 -x hip -nogpulib -nogpuinc --offload-arch=$gpu --offload-device-only --no-gpu-bundle-output \
        $SRC/kernel.hip -o $gpu.co
    stored_as hipv4-amdgcn-amd-amdhsa--$gpu $gpu.co
    passes b
done
stored_as hipv4-amdgcn-amd-amdhsa--gfx1150 gfx1151.co
finds image-target-mismatch b
stored_as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack- gfx90a:xnack+.co
finds image-target-mismatch b
fatbundle extract $T/cuda/plain.fatbin --target sm_80 -o parts
stored_as openmp-nvptx64-nvidia-cuda--sm_90 parts/*.cubin
finds image-target-mismatch b
