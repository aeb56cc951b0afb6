# The stand-ins write the bytes that LLVM 22's tools wrote.
. "$TESTS/common/stand_in_names.sh"
ids=-targets=$HOST-,$GPU,openmp-spirv64-unknown-unknown-
$bundler -type=bc $ids -inputs=$SRC/host.c,$SRC/add.cl,$T/images/add.spv -output=- | cmp - $T/containers/plain.bundle
$bundler -type=i $ids -inputs=$SRC/host.c,$SRC/add.cl,$SRC/kernel.hip -output=- | cmp - $T/containers/text.bundle
tools/llvm-offload-binary -o - --image=file=$T/images/add.spv,triple=spirv64-intel,kind=openmp \
    --image=file=$T/host/lto.o,triple=amdgcn-amd-amdhsa,arch=gfx90a,kind=hip | cmp - $T/containers/two.offload
tools/clang-offload-extract $T/sycl/good
equal "$(file_digests target.bin.0)" "$(digests $T/sycl/good)"
