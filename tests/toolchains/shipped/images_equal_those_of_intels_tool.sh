# The images of shipped files are those that Intel's clang-offload-extract writes.
for file in $TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_{linalg,sorting}_impl*.pyd $T/sycl/{good,good.exe}; do
    rm -rf theirs ours
    mkdir theirs ours
    $INTEL/clang-offload-extract -q --stem=theirs/image $file
    fatbundle clang-offload-extract -q --stem=ours/image $file
    diff -r theirs ours
    equal "$(digests $file)" "$(file_digests theirs/*)"
done
