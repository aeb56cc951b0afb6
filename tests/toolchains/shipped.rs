//! The libraries that vendors ship.

use std::collections::BTreeSet;

use crate::common::Scratch;
use crate::run;

#[test]
#[ignore = "needs the toolchains"]
fn every_image_and_kernel_is_found() {
    for (file, images, compressed, kernels) in [
        ("$TOOLCHAINS/dpnp-linux/dpnp/tensor/_tensor_impl*.so", 4642, 0, 4642),
        ("$TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_linalg_impl*.pyd", 768, 0, 768),
        ("$TOOLCHAINS/mkl-dft/lib/libmkl_sycl_dft.so.6", 236, 224, 220),
    ] {
        let listing = Scratch::default().json(&format!("fatbundle list --json --kernels {file}"));
        let found = listing["files"][0]["images"].as_array().unwrap();
        let names: BTreeSet<_> =
            found.iter().flat_map(|image| image["kernels"].as_array().unwrap()).map(|name| name.as_str()).collect();
        assert_eq!(
            (found.len(), found.iter().filter(|image| image["compressed"] == true).count(), names.len()),
            (images, compressed, kernels)
        );
    }
}

#[test]
#[ignore = "needs the toolchains"]
fn images_equal_those_of_intels_tool() {
    run(r#"
        for file in $TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_{linalg,sorting}_impl*.pyd $T/sycl/{good,good.exe}; do
            rm -rf theirs ours; mkdir theirs ours
            $INTEL/clang-offload-extract -q --stem=theirs/image $file
            fatbundle clang-offload-extract -q --stem=ours/image $file
            diff -r theirs ours
            equal "$(digests $file)" "$(file_digests theirs/*)"
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn every_module_disassembles_and_every_library_wraps_whole() {
    run(r#"
        for file in $TOOLCHAINS/mkl-dft/lib/libmkl_sycl_dft.so.6 $(find $TOOLCHAINS/dpnp-linux -name '*.so'); do
            [ -n "$(targets $file)" ] || continue
            rm -rf parts; fatbundle extract $file --disassemble -o parts
            equal "$(find parts -name '*.spv' | wc -l)" "$(grep -rl OpMemoryModel parts --include='*.spvasm' | wc -l)"
            fatbundle wrap --manifest parts/manifest.json -o wrapped.o
            fatbundle diff $file wrapped.o
        done
        fatbundle extract $T/sycl/good --disassemble -o small
        equal "$(grep -o 'Op[A-Za-z]*' small/*.spvasm)" "$(spirv-dis --raw-id small/*.spv | grep -o 'Op[A-Za-z]*')"
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn no_false_alarm_on_shipped_or_system_files() {
    run(r#"
        passes $TOOLCHAINS/{dpnp-linux,dpnp-windows,mkl-dft,curand,sycl-windows} /usr/lib/x86_64-linux-gnu/librocrand.so.1
        status 0 fatbundle verify /usr/bin /usr/sbin /usr/lib/x86_64-linux-gnu /usr/lib/gcc $DPCPP/{bin,lib} $DPCPP22/{bin,lib} $CUDA/{bin,targets}
    "#);
}
