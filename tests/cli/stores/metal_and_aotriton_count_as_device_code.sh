# Both are listed with what they state, and neither is ever edited.
. $TESTS/common/stores.sh
mkdir metal
cp $T/stores/demo.metallib metal
equal "$(targets metal)" air64_v26-apple-macos14.0-metal3.1
equal "$(fatbundle list --json --kernels metal | json '.files[].images[].kernels | join(" ")')" "add shade"
equal "$(fatbundle size --json metal | json .total.device)" "$(wc -c < metal/demo.metallib)"
prints "has code only for Apple's GPUs" fatbundle gpus metal
passes metal
status 1 fatbundle verify metal --runs-on h100
fatbundle thin metal --for h100 --recompress --strip-debug -o same
diff -r metal same
head -c 500 metal/demo.metallib > cut.metallib
crashes fatbundle verify cut.metallib
says "states 554 bytes"

images=tree/aotriton.images
mkdir -p $images/amd-gfx{90a,11xx}/flash
cp $T/stores/attn_fwd_gfx90a.aks2 $images/amd-gfx90a/flash/attn.aks2
cp $T/stores/attn_fwd_gfx1100.aks2 $images/amd-gfx11xx/flash/attn.aks2
equal "$(digests tree | uniq)" "$(file_digests $T/stores/{gfx90a,gfx1100}.hsaco)"
passes tree --runs-on gfx90a,gfx1100
finds gpu-unsupported tree --runs-on gfx942
fatbundle thin tree --for gfx90a --recompress --strip-debug -o thin
cmp {tree,thin}/aotriton.images/amd-gfx90a/flash/attn.aks2
absent thin/aotriton.images/amd-gfx11xx/flash/attn.aks2
