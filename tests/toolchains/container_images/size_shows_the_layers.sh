# `size` shows each layer, what later ones hide and the libraries that are there twice. Its budget is for what `thin`
# would write.
. "$TESTS/common/container_images.sh"
sample_image whole:app
copy_image oci:whole:app oci-archive:whole.tar:app
object=$(wc -c < $T/cuda/cuda.o)
library=$(wc -c < $T/hip/libkernels.so)

for image in whole whole.tar; do
    fatbundle size --json $image | json '.container_images[0]' > image.json
    equal "$(jq -c '[.layers[] | [.name, .stored]]' image.json)" \
        "$(skopeo inspect --raw oci:whole:app | jq -c '[.layers[] | [.digest, .size]]')"
    equal "$(jq -c '[.layers[].hidden]' image.json)" "[$((2 * object + library)),0,0,0]"
    equal "$(jq -c '.repeated_libraries[] | [.name, [.copies[] | [.layer, .hidden]]]' image.json)" \
        '["libkernels.so",[[1,true],[1,false],[3,false]]]'
done
status 0 fatbundle size whole
says "whole: 4 layers" text_step "more than once" site/demo/libkernels.so.2

fatbundle thin whole.tar --for h100,gfx90a -o thin.tar
thinned=$(wc -c < thin.tar)
prints "thinned, it would be" fatbundle size whole.tar --for h100,gfx90a --budget "$thinned"
status 1 fatbundle size - --for h100,gfx90a --budget $((thinned - 1)) < <(cat whole.tar)
says "1 B over the budget"

# Of a layer that occurs twice, the first is hidden.
image_of twice:app k.so=$T/hip/libkernels.so .wh.k.so k.so=$T/hip/libkernels.so
equal "$(fatbundle size --json twice | jq -c '[.container_images[0].layers[].hidden]')" "[$library,0,0]"
