# Signatures, attestations and lazy-loading indexes name the old bytes. They go with --force, and only with it.
. "$TESTS/common/container_images.sh"
new_image whole:app
umoci insert --image whole:app $T/cuda/cuda.o /cuda.o
umoci gc --layout whole
image=$(jq -c '.manifests[0] | del(.annotations)' whole/index.json)
digest=$(jq -r .digest <<< "$image")

# blob LAYOUT MEDIA-TYPE: stores standard input, and prints its descriptor.
blob() {
    cat > blob
    cp blob "$1/blobs/sha256/$(file_digests blob)"
    jq -nc --arg type "$2" --arg digest "sha256:$(file_digests blob)" --argjson size "$(wc -c < blob)" \
        '{mediaType: $type, digest: $digest, size: $size}'
}

# attach LAYOUT FIELDS ANNOTATIONS: copies the image, and adds a manifest with these further fields to its index.
attach() {
    local config statement manifest
    cp -a whole $1
    config=$(echo '{}' | blob $1 application/vnd.oci.image.config.v1+json)
    statement=$(echo '{"about": "the image"}' | blob $1 application/vnd.in-toto+json)
    manifest=$(jq -n "{schemaVersion: 2, config: $config, layers: [$statement]} + $2" |
        blob $1 application/vnd.oci.image.manifest.v1+json)
    jq ".manifests += [$manifest + {annotations: $3}]" whole/index.json > $1/index.json
}

attach referrer "{subject: $image}" '{}'
attach buildkit '{}' "{\"vnd.docker.reference.type\": \"attestation-manifest\",
    \"vnd.docker.reference.digest\": \"$digest\"}"
attach cosign '{}' "{\"org.opencontainers.image.ref.name\": \"${digest/:/-}.sig\"}"
fatbundle thin whole --for h100 -o expected
umoci gc --layout expected
for layout in referrer buildkit cosign; do
    umoci gc --layout $layout
    cp -a $layout before-$layout
    status 2 fatbundle thin $layout --for h100 -o $layout
    says signatures --force
    diff -r $layout before-$layout
    status 1 fatbundle size $layout --for h100 --budget 1
    prints "warning: $layout: " fatbundle thin $layout --for h100 --force -o $layout
    diff -r $layout expected
done

# Where nothing changes, nothing goes.
fatbundle thin before-cosign --for gfx90a -o untouched
diff -r before-cosign untouched

# Debian 12's skopeo hangs where it is to write zstd:chunked, so the layer gets only its annotation.
cp -a whole chunked
manifest=$(skopeo inspect --raw oci:whole:app |
    jq '.layers[0].annotations["io.containers.zstd-chunked.manifest-position"] = "1:2:3:1"' |
    blob chunked application/vnd.oci.image.manifest.v1+json)
jq ".manifests[0] += $manifest" whole/index.json > chunked/index.json
prints zstd-chunked skopeo inspect --raw oci:chunked:app
status 2 fatbundle thin chunked --for h100 -o never
says lazy-loading --force
absent never
fatbundle thin chunked --for h100 --force -o chunked
status 0 skopeo inspect --raw oci:chunked:app
never_says zstd-chunked
unpack_source oci:chunked:app tree
equal "$(targets tree)" sm_90
