//! The JSON of `size` and `diff`.

use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn the_parts_of_every_file_add_up() {
    let scratch = Scratch::default();
    let report = scratch.json(0, "fatbundle size --json testdata/");
    let files = report["files"].as_array().unwrap();
    assert!(files.len() > 30);
    for file in files {
        let part = |name: &str| file[name].as_u64().unwrap();
        assert_eq!(
            part("host") + part("device") + part("padding"),
            scratch
                .path(file["path"].as_str().unwrap())
                .metadata()
                .unwrap()
                .len()
        );
        assert_eq!(
            file["targets"]
                .as_array()
                .unwrap()
                .iter()
                .map(|target| target["stored"].as_u64().unwrap())
                .sum::<u64>(),
            part("device"),
            "{file}"
        );
    }
}

/// The host's part is what remains, so the sum alone would hold for any figures.
#[test]
fn the_parts_have_the_sizes_of_the_sections_and_of_the_files_that_went_in() {
    let scratch = Scratch::default();
    let len = |name: &str| scratch.read(&format!("testdata/{name}")).len() as u64;
    let section = |file: &str, name: &str| {
        let table = scratch.run(0, &format!("readelf -SW testdata/{file}"));
        let size = table
            .split_whitespace()
            .skip_while(|word| *word != name)
            .nth(4)
            .unwrap();
        u64::from_str_radix(size, 16).unwrap()
    };
    let sycl = section(
        "sycl/scale.o",
        "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown",
    );
    // The file, the bytes of its containers, and those of its images. The numbers are from the containers' headers.
    for (file, containers, device) in [
        ("host/x86_64.o", 0, 0),
        ("sycl/scale.o", sycl, sycl),
        ("sycl/libscale.a", sycl, sycl),
        (
            "mic/fat.o",
            section("mic/fat.o", ".micobj"),
            len("mic/tripleMIC.o"),
        ),
        (
            "hip/kernel.o",
            section("hip/kernel.o", ".hip_fatbin"),
            3808 + 4528,
        ),
        (
            "openmp/omp_lib.o",
            section("openmp/omp_lib.o", ".llvm.offloading"),
            1528,
        ),
        (
            "containers/two.offload",
            len("containers/two.offload"),
            len("images/add.spv") + len("host/lto.o"),
        ),
        (
            "containers/plain.bundle",
            len("containers/plain.bundle") - len("src/host.c"),
            len("src/add.cl") + len("images/add.spv"),
        ),
    ] {
        let sizes = &scratch.json(0, &format!("fatbundle size --json testdata/{file}"))["files"][0];
        assert_eq!(
            json!([
                sizes["size"],
                sizes["host"],
                sizes["device"],
                sizes["padding"],
                sizes["decompressed"]
            ]),
            json!([
                len(file),
                len(file) - containers,
                device,
                containers - device,
                device
            ]),
            "{file}"
        );
    }
}

#[test]
fn size_tells_stored_from_decompressed_and_counts_duplicates() {
    let scratch = Scratch::default();
    scratch.copy("hip/kernel.o", "plain.o");
    scratch.copy("hip/kernel.o", "copy.o");
    scratch.run(0, "ar rcs lib.a plain.o copy.o testdata/cuda/zstd.fatbin");
    let chart = scratch.run(0, "fatbundle size lib.a");
    assert!(chart.contains('█') && chart.contains("kernel_a"), "{chart}");
    let sizes = &scratch.json(0, "fatbundle size --json lib.a")["files"][0];
    let member = |name: &str| {
        sizes["members"]
            .as_array()
            .unwrap()
            .iter()
            .find(|member| member["name"] == name)
            .unwrap()
    };
    assert_eq!(
        json!([sizes["duplicates"]["images"], sizes["duplicates"]["stored"]]),
        json!([2, member("copy.o")["stored"]])
    );
    assert_eq!(
        member("plain.o")["stored"],
        member("plain.o")["decompressed"]
    );
    assert!(
        member("zstd.fatbin")["stored"].as_u64().unwrap() * 3
            < member("zstd.fatbin")["decompressed"].as_u64().unwrap()
    );
    assert!(
        sizes["padding"].as_u64().unwrap() > 8000,
        "HIP aligns each image to a page"
    );
}

#[test]
fn the_json_of_diff_names_only_the_changed_target() {
    let scratch = Scratch::default();
    let images = "--image openmp-spirv64-unknown-unknown=testdata/images/add.spv \
                  --image hip-amdgcn-amd-amdhsa--gfx90a=testdata/src/add.cl";
    scratch.run(0, &format!("fatbundle pack {images} --compress -o one"));
    let mut edited = scratch.read("testdata/images/add.spv");
    edited[8] ^= 0xff;
    scratch.write("edited.spv", edited);
    scratch.run(
        0,
        "fatbundle replace one --image spirv64=edited.spv -o changed",
    );
    let changes = scratch.json(1, "fatbundle diff --json one changed");
    assert_eq!(
        json!([
            changes["same"],
            changes["targets"][0]["change"],
            changes["targets"][0]["kernels"][0]["name"]
        ]),
        json!([false, "changed", "add_one"])
    );
    assert_eq!(changes["targets"].as_array().unwrap().len(), 1);
}
