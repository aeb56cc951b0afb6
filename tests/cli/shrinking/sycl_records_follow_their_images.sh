# In a linked file the runtime is given exactly the images that stay, with their new sizes.
. "$TESTS/common/mock_runtime.sh"
fatbundle wrap --from $T/sycl/device-cpu-aot.o -o images.o
{
    cat $T/images/add.spv
    printf '\0\0\1\0%.0s' {1..25000} # OpNop
} > large.spv
size_of() { fatbundle list --json images.o --target $1 | json '.files[].images[].size'; }
for kind in -pie -no-pie; do
    link $kind images.o
    cp app original
    for target in spir64 spir64_x86_64; do
        fatbundle thin original --keep $target -o app
        equal "$(./app)" "$target:$(size_of $target) unregistered"
        equal "$(digests app)" "$(digests original --target $target)"
    done
    fatbundle replace original --image spir64=large.spv --force -o app
    strip app
    prints "spir64:$(wc -c < large.spv) " ./app
    says "spir64_x86_64:$(size_of spir64_x86_64) "
done
