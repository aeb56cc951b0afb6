# Builds container images with umoci and buildah, and holds thinned ones to the trees that they unpack to.

copy_image() { skopeo copy -q --insecure-policy "$@"; }
buildah() { command buildah --storage-driver vfs --root "$PWD/buildah" --runroot "$PWD/buildah-run" "$@"; }

# new_image LAYOUT:TAG: an image without layers.
new_image() {
    [ -d "${1%:*}" ] || umoci init --layout "${1%:*}"
    umoci new --image "$1"
}

# add_step LAYOUT:TAG COMMAND...: runs the command in the image's tree, and lets umoci make a layer of what changed.
add_step() {
    rm -rf bundle
    umoci unpack --image "$1" bundle
    (cd bundle/rootfs || exit; "${@:2}")
    umoci repack --image "$1" --history.created_by "${*:2}" bundle
}

# image_of LAYOUT:TAG LAYER...: an image of these layers, each a list of the entries that layer.py takes.
image_of() {
    local layer entries
    new_image "$1"
    for layer in "${@:2}"; do
        read -ra entries <<< "$layer"
        python3 "$TESTS/common/layer.py" "${entries[@]}" > layer.tar
        umoci raw add-layer --image "$1" layer.tar
    done
}

# thins_as_its_tree LAYOUT OPTION...: the image with the tag `app` unpacks to what thinning its tree gives.
thins_as_its_tree() {
    unpack_image "$1:app" expected
    fatbundle thin expected "${@:2}" -o expected
    status 0 fatbundle thin "$1" "${@:2}" -o "$1.thin"
    unpack_image "$1.thin:app" found
    same_trees found expected
}

# unpack_image LAYOUT:TAG FOLDER. umoci checks every digest.
unpack_image() {
    rm -rf "$2"
    umoci raw unpack --image "$1" "$2"
}

# unpack_source SOURCE FOLDER: the same for anything that skopeo reads. umoci reads no zstd, so the layers become gzip.
unpack_source() {
    rm -rf converted
    copy_image --dest-compress-format gzip "$1" oci:converted:image
    unpack_image converted:image "$2"
}

# facts_of FOLDER: each name with its type, mode, owner, size, link and extended attributes.
facts_of() { tar -C "$1" --sort=name --xattrs --numeric-owner --mtime=@0 -c . | tar --xattrs --numeric-owner -tvv; }

# same_trees FOLDER FOLDER
same_trees() {
    diff -r --no-dereference "$1" "$2" || fail "the files of $1 and $2 differ"
    diff <(facts_of "$1") <(facts_of "$2") || fail "the rights or links in $1 and $2 differ"
}

# layers_of SOURCE: the digests of the layers, one on each line.
layers_of() { skopeo inspect --raw "$1" | jq -er '.layers[].digest'; }

# blobs_have_their_digests LAYOUT
blobs_have_their_digests() (
    cd "$1/blobs/sha256" || exit
    for blob in *; do equal "$(file_digests "$blob")" "$blob"; done
)

# start_registry: starts Debian's registry on a free port of the loopback device, which $registry then names.
start_registry() {
    printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: "%s"}}\nhttp: {addr: "127.0.0.1:0"}\n' \
        "$PWD/registry" > registry.yml
    docker-registry serve registry.yml > registry.log 2>&1 &
    registry_process=$!
    trap 'kill "$registry_process"' EXIT
    until registry=$(grep -oP 'listening on \K127.0.0.1:\d+' registry.log); do
        kill -0 "$registry_process"
        sleep 0.1
    done
}

# through_registry SOURCE DESTINATION: pushes all platforms, and pulls them again.
through_registry() {
    copy_image --all --dest-tls-verify=false "$1" "docker://$registry/app:thin"
    copy_image --all --src-tls-verify=false "docker://$registry/app:thin" "$2"
}

# The steps of the sample image. Its base has hard links, owners and attributes, and files that later layers hide.
base_step() {
    mkdir -p opt/{lib,old} site/demo var/lib/dpkg/info
    cp "$T/cuda/cuda.o" opt/lib/cuda.o
    cp "$T/cuda/cuda.o" opt/lib/deleted.o
    cp "$T/cuda/cuda.o" opt/old/covered.o
    cp "$T/hip/libkernels.so" opt/lib/libkernels.so.1
    cp "$T/hip/libkernels.so" site/demo/libkernels.so.2
    ln opt/lib/cuda.o opt/lib/linked.o
    ln -s libkernels.so.1 opt/lib/libkernels.so
    python3 -c 'import os; os.setxattr("opt/lib/cuda.o", "user.origin", b"base")'
    chown 1234:99 opt/lib/cuda.o var/lib/dpkg
    chmod 4750 opt/lib/cuda.o
    chmod 750 site
    md5sum opt/lib/{cuda.o,linked.o,libkernels.so.1} > var/lib/dpkg/info/demo.md5sums
}

text_step() { seq 1000 > numbers.txt; }

# The RECORD lists a file of the base too.
app_step() {
    . "$TESTS/common/packages.sh"
    rm -r opt/lib/deleted.o
    chmod 700 opt/lib/libkernels.so.1
    cp "$T/cuda/plain.fatbin" site/demo
    mkdir site/demo-1.0.dist-info
    (cd site && record > demo-1.0.dist-info/RECORD)
}

# sample_image LAYOUT:TAG: four layers, of which the last makes a folder opaque.
sample_image() {
    new_image "$1"
    add_step "$1" base_step
    add_step "$1" text_step
    add_step "$1" app_step
    mkdir -p new
    cp "$T/hip/kernel.o" new
    umoci insert --image "$1" --opaque new /opt/old
    umoci gc --layout "${1%:*}"
}
