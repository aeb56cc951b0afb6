# Each version of compressed bundle holds the image, and one core gives the same bytes as many.
head -c 9000000 "$(command -v fatbundle)" > big
for version in 1 2 3; do
    fatbundle pack --image spir64=big --compress-version $version -o packed
    equal "$(od -An -tu2 -j4 -N2 packed | xargs)" $version
    equal "$(digests packed)" "$(file_digests big)"
    smaller packed big
done
taskset -c 0 fatbundle pack --image spir64=big --compress-version 3 -o - | cmp - packed
