# A SYCL object that was taken apart and packed again links and runs.
for form in "" -fsycl-device-obj=spirv; do
    scale $form
    rm -rf parts libx.a
    fatbundle extract scale.o --host -o parts
    is_empty targets parts/host-scale.o
    fatbundle pack --manifest parts/manifest.json -o again.o
    fatbundle pack parts/host-scale.o --image "sycl-spir64-unknown-unknown=$(echo parts/0-*)" -o packed.o
    for object in again.o packed.o; do
        rm -f libx.a
        fatbundle ar rcs libx.a $object
        sycl_link main.o libx.a -o app
        prints sum=14850 ./app
    done
done
