# A kernel store whose files, links and record lie in several layers loses what the unpacked store would.
. "$TESTS/common/container_images.sh"
store=opt/rocblas/library
echo 'extern "C" __attribute__((global)) void fill(int* p) { *p = 7; }' > fill.hip
for gpu in gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx11-generic; do
    clang-22 -x hip -nogpulib -nogpuinc --offload-arch=$gpu --offload-device-only --no-gpu-bundle-output fill.hip \
        -o Kernels_$gpu.hsaco
    echo $gpu > Table_$gpu.dat
done
files=$PWD

first_step() {
    mkdir -p $store
    cp "$files"/*_gfx{90a,942,1030,1100,1101}.* $store
}

# With generic code, gfx1101 starts, and needs its files of the first layer. So does the link.
second_step() {
    cp "$files"/*_gfx11-generic.* $store
    ln -s Kernels_gfx942.hsaco $store/default.hsaco
    echo newer > $store/Table_gfx90a.dat
    rm $store/Table_gfx1030.dat
    (cd $store && sha256sum ./*_gfx* > SHA256SUMS)
}

new_image whole:app
add_step whole:app first_step
add_step whole:app second_step
unpack_image whole:app expected
fatbundle thin expected --for gfx1100 -o expected
absent expected/$store/Kernels_gfx90a.hsaco
test -e expected/$store/Kernels_gfx1101.hsaco

fatbundle thin whole --for gfx1100 -o thin
unpack_image thin:app found
same_trees found expected
(cd found/$store && sha256sum -c --quiet SHA256SUMS)

# A pipe has passed those files by when that shows.
copy_image oci:whole:app docker-archive:whole.tar
status 2 bash -c "cat whole.tar | fatbundle thin - --for gfx1100 -o never"
says "another layer needs this file"
absent never
