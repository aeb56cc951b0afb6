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

# A part of the store that has nothing for the GPU is no reason to warn or refuse, unless no other part has.
kernels() { echo "$store/Kernels_$1.hsaco=Kernels_$1.hsaco"; }
image_of parts:app "$(kernels gfx90a)" "$(kernels gfx1100)"
status 0 fatbundle thin parts --for gfx90a -o parts.thin
never_says "has nothing for"
fatbundle thin parts --keep gfx90a -o by-name
unpack_image by-name:app found
equal "$(ls found/$store)" Kernels_gfx90a.hsaco
image_of other:app "k.so=$T/hip/libkernels.so $store/ $(kernels gfx942)" "$(kernels gfx1030)"
status 0 fatbundle thin other --for gfx90a -o other.thin
says "this store has nothing for gfx90a"

# The file of a hard link must be there before the link's layer is unpacked.
image_of hard:app "$store/:750:7 $(kernels gfx90a) $(kernels gfx942) $(kernels gfx1100)" \
    "$store/Kernels_gfx1101.hsaco^$store/Kernels_gfx1100.hsaco" last
thins_as_its_tree hard --for gfx90a
absent found/$store/Kernels_gfx942.hsaco
equal "$(skopeo inspect --config oci:hard.thin:app | jq -c '[.history[] | [.created_by[:5], .empty_layer]]')" \
    '[["umoci",null],["fatbu",null],["umoci",null],["umoci",null],["fatbu",true]]'
copy_image oci:hard:app docker-archive:hard.tar
fatbundle thin hard.tar --for gfx90a -o hard.tar
unpack_source docker-archive:hard.tar found
same_trees found expected

# Another layer leads to a store's files: by a link to their folder, or by a program that is linked to one.
in_folder() { echo "$store/$1/ $store/$1/Kernels.hsaco=Kernels_$1.hsaco"; }
image_of folders:app "$(in_folder gfx90a) $(in_folder gfx942) $(in_folder gfx1100)" "$store/gfx1101>gfx1100"
thins_as_its_tree folders --for gfx1101,gfx90a
test -e found/$store/gfx1101/Kernels.hsaco
absent found/$store/gfx942/Kernels.hsaco

resources=()
for gpu in sm75 sm80 sm90; do
    resource=libnvinfer_builder_resource_$gpu.so
    echo "int for_$gpu;" | cc -shared -fPIC -x c - -o $resource
    resources+=("$resource=$resource")
done
echo 'int main(void) { return 0; }' | cc -x c - -o user -Wl,--no-as-needed -L. -lnvinfer_builder_resource_sm75
image_of linked:app "${resources[*]}" "user=user cuda.o=$T/cuda/cuda.o"
thins_as_its_tree linked --for h100
test -e found/libnvinfer_builder_resource_sm75.so
absent found/libnvinfer_builder_resource_sm80.so

# A later layer deletes the file for whose sake others could go: the GPU's only one, or a relative's twin.
image_of gap:app "$(kernels gfx90a) $(kernels gfx1100) k.so=$T/hip/libkernels.so" "$store/.wh.Kernels_gfx1100.hsaco"
fatbundle thin gap --for gfx1100 -o gap.thin
finds gpu-unsupported gap.thin --runs-on gfx1100
cubin() { echo "c/$1_sm$2.cubin=$T/stores/sm_$2.cubin"; }
image_of twin:app "$(cubin gemm 80) $(cubin gemm 86) $(cubin gemm 90) $(cubin other 80)" c/.wh.gemm_sm80.cubin
fatbundle thin twin --for a100 -o twin.thin
unpack_image twin.thin:app found
equal "$(cd found/c && echo *)" "gemm_sm86.cubin other_sm80.cubin"
