//! The JSON of `list`.

use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn each_real_file_gives_its_images_and_kernels() {
    let (scale, sycl) = ("_ZTS11ScaleKernel", "sycl-spir64-unknown-unknown");
    let (hip, fill) = ("hipv4-amdgcn-amd-amdhsa--gfx1100", "_ZTSZ4fillPiE4Fill");
    for (file, count, container, target, kind, kernel) in [
        (
            "sycl/scale.o",
            1,
            "clang-bundle",
            sycl,
            "llvm-bitcode",
            scale,
        ),
        (
            "sycl/scale-spirv.o",
            1,
            "clang-bundle",
            sycl,
            "spirv",
            scale,
        ),
        (
            "sycl/scale-new-driver.o",
            1,
            "offload-binary",
            sycl,
            "llvm-bitcode",
            scale,
        ),
        (
            "sycl/device-compressed.o",
            1,
            "sycl-registration",
            "sycl-spir64",
            "spirv",
            scale,
        ),
        (
            "sycl/device-cpu-aot.o",
            2,
            "sycl-registration",
            "sycl-spir64_x86_64",
            "cpu-aot",
            scale,
        ),
        (
            "sycl/good",
            1,
            "sycl-registration",
            "sycl-spir64",
            "spirv",
            scale,
        ),
        (
            "sycl/fill.lib",
            1,
            "clang-bundle",
            sycl,
            "llvm-bitcode",
            fill,
        ),
        (
            "sycl/device.obj",
            1,
            "sycl-registration",
            "sycl-spir64",
            "spirv",
            fill,
        ),
        (
            "sycl/good.exe",
            1,
            "sycl-registration",
            "sycl-spir64",
            "spirv",
            fill,
        ),
        (
            "hip/kernel.obj",
            2,
            "clang-bundle",
            hip,
            "amd-code-object",
            "kernel_a",
        ),
        (
            "hip/libkernels.so",
            4,
            "clang-bundle",
            hip,
            "amd-code-object",
            "kernel_a",
        ),
        (
            "hip/kernel-rdc.o",
            2,
            "clang-bundle",
            "hip-amdgcn-amd-amdhsa--gfx1100",
            "llvm-bitcode",
            "kernel_a",
        ),
        (
            "containers/two.offload",
            2,
            "offload-binary",
            "openmp-spirv64-intel",
            "spirv",
            "add_two",
        ),
        (
            "cuda/cuda-rdc.o",
            3,
            "cuda-fatbin",
            "sm_80",
            "cubin",
            "_Z5shiftPii",
        ),
        (
            "cuda/lz4.fatbin",
            3,
            "cuda-fatbin",
            "sm_80",
            "cubin",
            "scale",
        ),
        ("images/zebin", 1, "none", "spir64_gen", "zebin", "add_two"),
        (
            "images/patchtokens",
            1,
            "none",
            "spir64_gen",
            "intel-gpu-legacy",
            "add_two",
        ),
        ("images/add_one.isa", 1, "none", "gfx", "visa", "add_one"),
        (
            "mic/merged.o",
            2,
            "mic",
            "mic",
            "k1om",
            "__offload_entry_demo_c_7tripleicc01",
        ),
    ] {
        let listing = Scratch::default().json(
            0,
            &format!("fatbundle list --json --kernels testdata/{file}"),
        );
        let images = listing["files"][0]["images"].as_array().unwrap();
        let first = &images[0];
        assert_eq!(
            json!([
                images.len(),
                first["container"],
                first["target"],
                first["kind"]
            ]),
            json!([count, container, target, kind]),
            "{file}"
        );
        assert!(
            first["kernels"]
                .as_array()
                .unwrap()
                .contains(&json!(kernel)),
            "{file}: {first}"
        );
    }
}

#[test]
fn the_json_has_the_agreed_fields() {
    let scratch = Scratch::default();
    scratch.copy("sycl/libscale.a", "libscale.a");
    scratch.copy("sycl/scale.o", "scale.o");
    scratch.run(
        0,
        "objcopy --dump-section __CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown=image scale.o",
    );
    let image = json!({
        "index": 0, "member": "scale.o", "container": "clang-bundle",
        "section": "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown",
        "target": "sycl-spir64-unknown-unknown", "kind": "llvm-bitcode", "size": scratch.read("image").len(),
        "compressed": false, "sha256": scratch.run(0, "sha256sum image")[..64],
    });
    let expected =
        json!({"schema": 1, "files": [{"path": "libscale.a", "error": null, "images": [image]}]});
    assert_eq!(
        scratch.json(0, "fatbundle list --json --hash libscale.a"),
        expected
    );
    let kind = |option| {
        let listing = scratch.json(
            0,
            &format!("fatbundle list --json {option} testdata/containers/v3.bundle"),
        );
        listing["files"][0]["images"][1]["kind"].clone()
    };
    assert_eq!([kind(""), kind("--hash")], [json!(null), json!("spirv")]);
}
