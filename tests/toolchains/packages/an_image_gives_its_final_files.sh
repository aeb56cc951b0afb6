# Later layers replace and delete the files of earlier ones, in Docker's and in OCI's form, as skopeo writes them.
mkdir -p one/{lib,old} two/{lib,old} final/{lib,old} docker
cp $T/sycl/lost one/lib/replaced
cp $T/sycl/lost one/lib/deleted
cp $T/sycl/lost one/old/hidden
cp $T/hip/libkernels.so one/lib/kept.so
cp $T/cuda/cuda.o two/lib/replaced
cp $T/hip/kernel.o two/old/new.o
touch two/lib/.wh.deleted two/old/.wh..wh..opq
cp one/lib/kept.so two/lib/replaced final/lib
cp two/old/new.o final/old
for layer in one two; do tar -cf docker/$layer.tar -C $layer .; done
file_digests docker/one.tar | cat - <(file_digests docker/two.tar) | jq -R '"sha256:" + .' |
    jq -s '{architecture: "amd64", os: "linux", rootfs: {type: "layers", diff_ids: .}}' > docker/config.json
echo '[{"Config": "config.json", "Layers": ["one.tar", "two.tar"]}]' > docker/manifest.json
tar -cf seed.tar -C docker config.json manifest.json one.tar two.tar
skopeo copy -q --insecure-policy docker-archive:seed.tar oci-archive:oci.tar:demo
skopeo copy -q --insecure-policy oci-archive:oci.tar docker-archive:docker.tar:demo:1
gzip -k docker.tar

. "$TESTS/common/packages.sh"
for image in oci.tar docker.tar docker.tar.gz; do
    same_reports $image final
    passes $image
done
