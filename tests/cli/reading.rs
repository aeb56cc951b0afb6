//! The JSON of `list`.

use serde_json::{Value, json};

use crate::scratch::{Scratch, items};

/// Each line has a sample and the number of its images. The rest is about the first image: its
/// container, its target, its kind, and one of its kernels.
const SAMPLES: &str = "
    sycl/scale.o             1 clang-bundle      sycl-spir64-unknown-unknown      llvm-bitcode     _ZTS11ScaleKernel
    sycl/scale-spirv.o       1 clang-bundle      sycl-spir64-unknown-unknown      spirv            _ZTS11ScaleKernel
    sycl/scale-new-driver.o  1 offload-binary    sycl-spir64-unknown-unknown      llvm-bitcode     _ZTS11ScaleKernel
    sycl/device-compressed.o 1 sycl-registration sycl-spir64                      spirv            _ZTS11ScaleKernel
    sycl/device-cpu-aot.o    2 sycl-registration sycl-spir64_x86_64               cpu-aot          _ZTS11ScaleKernel
    sycl/good                1 sycl-registration sycl-spir64                      spirv            _ZTS11ScaleKernel
    sycl/fill.lib            1 clang-bundle      sycl-spir64-unknown-unknown      llvm-bitcode     _ZTSZ4fillPiE4Fill
    sycl/device.obj          1 sycl-registration sycl-spir64                      spirv            _ZTSZ4fillPiE4Fill
    sycl/good.exe            1 sycl-registration sycl-spir64                      spirv            _ZTSZ4fillPiE4Fill
    hip/kernel.obj           2 clang-bundle      hipv4-amdgcn-amd-amdhsa--gfx1100 amd-code-object  kernel_a
    hip/libkernels.so        4 clang-bundle      hipv4-amdgcn-amd-amdhsa--gfx1100 amd-code-object  kernel_a
    hip/kernel-rdc.o         2 clang-bundle      hip-amdgcn-amd-amdhsa--gfx1100   llvm-bitcode     kernel_a
    containers/two.offload   2 offload-binary    openmp-spirv64-intel             spirv            add_two
    cuda/cuda-rdc.o          3 cuda-fatbin       sm_80                            cubin            _Z5shiftPii
    cuda/lz4.fatbin          3 cuda-fatbin       sm_80                            cubin            scale
    images/zebin             1 none              spir64_gen                       zebin            add_two
    images/patchtokens       1 none              spir64_gen                       intel-gpu-legacy add_two
    images/add_one.isa       1 none              gfx                              visa             add_one
    mic/merged.o             2 mic               mic                              k1om             __offload_entry_demo_c_7tripleicc01
";

#[test]
fn each_real_file_gives_its_images_and_kernels() {
    let scratch = Scratch::default();
    for line in SAMPLES.trim().lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        let [file, count, container, target, kind, kernel] = columns[..] else {
            panic!("this line has not six columns: {line}");
        };

        let command = format!("fatbundle list --json --kernels testdata/{file}");
        let listing = scratch.json(0, &command);
        let images = items(&listing["files"][0]["images"]);
        assert_eq!(images.len().to_string(), count, "{file}");

        let first = &images[0];
        assert_eq!(first["container"], container, "{file}");
        assert_eq!(first["target"], target, "{file}");
        assert_eq!(first["kind"], kind, "{file}");
        let kernels = items(&first["kernels"]);
        assert!(kernels.contains(&json!(kernel)), "{file}: {first}");
    }
}

#[test]
fn the_json_has_the_agreed_fields() {
    let section = "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown";
    let scratch = Scratch::default();
    scratch.copy("sycl/libscale.a", "libscale.a");
    scratch.copy("sycl/scale.o", "scale.o");
    scratch.run(
        0,
        &format!("objcopy --dump-section {section}=image scale.o"),
    );

    let image = json!({
        "index": 0,
        "member": "scale.o",
        "container": "clang-bundle",
        "section": section,
        "target": "sycl-spir64-unknown-unknown",
        "kind": "llvm-bitcode",
        "size": scratch.read("image").len(),
        "compressed": false,
        "sha256": scratch.run(0, "sha256sum image")[..64],
    });
    let expected = json!({
        "schema": 1,
        "files": [{"path": "libscale.a", "error": null, "images": [image]}],
    });
    let listing = scratch.json(0, "fatbundle list --json --hash libscale.a");
    assert_eq!(listing, expected);
}

#[test]
fn the_kind_of_a_compressed_image_is_given_only_once_that_is_read() {
    let scratch = Scratch::default();
    scratch.copy("containers/v3.bundle", "packed");

    let unread = scratch.json(0, "fatbundle list --json packed");
    let image = &items(&unread["files"][0]["images"])[1];
    assert_eq!(image.get("kind"), Some(&Value::Null));

    let read = scratch.json(0, "fatbundle list --json --hash packed");
    assert_eq!(read["files"][0]["images"][1]["kind"], "spirv");
}
