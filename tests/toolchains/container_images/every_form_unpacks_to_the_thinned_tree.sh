# An image that umoci built is thinned in each form that it can be saved in. It then unpacks to exactly what thinning
# its unpacked tree gives, records included.
. "$TESTS/common/container_images.sh"
thin() { fatbundle thin --for h100,gfx90a "$@"; }
sample_image whole:app
unpack_image whole:app expected
thin expected -o expected
smaller expected/opt/lib/cuda.o $T/cuda/cuda.o
(cd expected && md5sum -c --quiet var/lib/dpkg/info/demo.md5sums)

# holds SOURCE
holds() {
    unpack_source "$1" found
    same_trees found expected
}

prints "whole!opt/lib/deleted.o: " thin whole -o thin
blobs_have_their_digests thin
start_registry
through_registry oci:thin:app oci:pulled:app
unpack_image pulled:app found
same_trees found expected
equal "$(layers_of oci:thin:app | sed -n 2p)" "$(layers_of oci:whole:app | sed -n 2p)"
equal "$(skopeo inspect --raw oci:pulled:app | jq -r '.annotations["fatbundle.thinned-for"]')" sm_90,gfx90a
prints "fatbundle thin --for sm_90,gfx90a" umoci stat --image pulled:app
passes thin --runs-on h100,gfx90a

# No old blob stays, and a second run changes nothing.
cp -a whole in-place
thin in-place -o in-place
umoci gc --layout thin
diff -r thin in-place
thin in-place -o in-place
diff -r thin in-place

copy_image oci:whole:app oci-archive:oci.tar:app
thin oci.tar -o oci.tar
holds oci-archive:oci.tar

copy_image oci:whole:app docker-archive:docker.tar:app:1
gzip -k docker.tar
thin docker.tar -o thin.tar
holds docker-archive:thin.tar:app:1
prints sm_90,gfx90a skopeo inspect docker-archive:thin.tar
thin - -o - < <(cat docker.tar) | cat > piped.tar
cmp piped.tar thin.tar
thin docker.tar.gz -o thin.tar.gz
gunzip < thin.tar.gz | cmp - thin.tar

copy_image --dest-compress-format zstd docker-archive:docker.tar oci:zstd:app
thin zstd -o zstd
equal "$(skopeo inspect --raw oci:zstd:app | jq -r '[.layers[].mediaType] | unique[]')" \
    application/vnd.oci.image.layer.v1.tar+zstd
holds oci:zstd:app

copy_image --dest-oci-accept-uncompressed-layers docker-archive:docker.tar oci:plain:app
thin plain -o plain
holds oci:plain:app

copy_image oci:whole:app dir:loose
thin loose -o loose
holds dir:loose

# Images in a folder are thinned with it.
mkdir store
cp -a whole docker.tar store
thin store -o store
diff -r thin store/whole
cmp thin.tar store/docker.tar
no_temporary_files
