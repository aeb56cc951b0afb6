# buildah builds an index of two platforms on one base, in OCI's and in Docker's format. All platforms are thinned, and
# the base gets one digest in every image, whatever the number of cores.
. "$TESTS/common/container_images.sh"
mkdir base
cp $T/cuda/cuda.o $T/hip/libkernels.so base
seq 400000 > base/numbers.txt
container=$(buildah from scratch)
buildah copy -q --chown 7:7 $container base /opt
buildah commit -q $container localhost/base
buildah push -q localhost/base oci:base-alone:base
fatbundle thin base-alone --for h100,gfx90a -o base-thin
taskset -c 0 fatbundle thin base-alone --for h100,gfx90a -o base-on-one-core
diff -r base-thin base-on-one-core

buildah manifest create localhost/app
for platform in amd64:cuda/plain.fatbin arm64:hip/kernel.o; do
    container=$(buildah from --pull-never localhost/base)
    buildah copy -q $container $T/${platform#*:} /app/
    buildah config --arch ${platform%:*} $container
    buildah commit -q --manifest localhost/app $container
done
buildah manifest push -q --all localhost/app oci:oci:app
buildah manifest push -q --all --format v2s2 localhost/app dir:docker

start_registry
for source in oci:oci:app dir:docker; do
    folder=$(cut -d: -f2 <<< $source)
    rm -rf whole pulled
    copy_image --all $source oci:whole:app
    fatbundle thin $folder --for h100,gfx90a -o $folder
    through_registry $source oci:pulled:app
    for platform in amd64 arm64; do
        for image in whole pulled; do
            copy_image --override-arch $platform oci:$image:app oci:single:$image
            unpack_image single:$image $image-tree
        done
        prints "saved " fatbundle thin whole-tree --for h100,gfx90a -o whole-tree
        same_trees pulled-tree whole-tree
        if [ $folder = oci ]; then
            equal "$(layers_of oci:single:pulled | sed -n 1p)" "$(layers_of oci:base-thin:base)"
        fi
    done
done
