# A bad digest, a missing blob, a cut stream or a full disk gives a clear error. Nothing is written, and a pipe never
# gets the manifest by which Docker would load the image.
. "$TESTS/common/container_images.sh"
sample_image whole:app
copy_image oci:whole:app docker-archive:whole.tar:app:1
layer=blobs/sha256/$(layers_of oci:whole:app | sed -n '3s/.*://p')

# is_refused INPUT TEXT
is_refused() {
    cp -a $1 before
    status 2 fatbundle thin $1 --for h100 -o never
    says "$2"
    absent never
    status 2 fatbundle thin $1 --for h100 -o $1
    diff -r $1 before
    no_temporary_files
    rm -r before
}

cp -a whole missing
rm missing/$layer
is_refused missing "${layer##*/} is missing"
status 1 fatbundle verify missing

# No checksum of gzip covers the time in its header.
cp -a whole changed
flip changed/$layer 4
is_refused changed "do not match its digest"
status 1 fatbundle verify changed

cp whole.tar changed.tar
flip changed.tar $(($(offset_of numbers.txt whole.tar) + 600))
is_refused changed.tar "does not match its diff id"
head -c $(($(wc -c < whole.tar) / 2)) whole.tar > cut.tar
for input in changed.tar cut.tar; do
    status 2 bash -c "cat $input | fatbundle thin - --for h100 -o - > piped.tar"
    crashes grep -q RepoTags piped.tar
done

status 1 fatbundle thin whole.tar --drop sm_9 -o never
says "no image matches"
absent never

for input in whole whole.tar; do
    cp -a $input before
    status 2 bash -c "ulimit -f 8; fatbundle thin $input --for h100 -o $input"
    says "too large"
    diff -r $input before
    no_temporary_files
    rm -r before
done
status 2 fatbundle thin whole.tar --for h100 -o /dev/full
says "No space left"

status 2 fatbundle thin whole/$layer --for h100 -o whole/$layer
says "name the folder of the image"
new_image other:tag
umoci insert --image other:tag $T/cuda/cuda.o /cuda.o
status 2 fatbundle thin whole --for h100 -o other
says "other images" tag
