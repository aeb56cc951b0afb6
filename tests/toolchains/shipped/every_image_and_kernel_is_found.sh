# Shipped libraries give their known numbers of images, compressed images and kernels.
counts() {
    fatbundle list --json --kernels "$1" | python3 -c '
import json, sys
images = json.load(sys.stdin)["files"][0]["images"]
kernels = {name for image in images for name in image["kernels"]}
print(len(images), sum(image["compressed"] is True for image in images), len(kernels))'
}
equal "$(counts $TOOLCHAINS/dpnp-linux/dpnp/tensor/_tensor_impl*.so)" "4642 0 4642"
equal "$(counts $TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_linalg_impl*.pyd)" "768 0 768"
# Of these, 21 lie among its data, and are not registered.
equal "$(counts $TOOLCHAINS/mkl-dft/lib/libmkl_sycl_dft.so.6)" "257 224 241"
