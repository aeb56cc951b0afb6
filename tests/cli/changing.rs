//! The JSON of `size` and `diff`.

use serde_json::Value;

use crate::scratch::{Scratch, items, number, sample};

#[test]
fn the_parts_of_every_file_add_up() {
    let scratch = Scratch::default();
    let report = scratch.json(0, "fatbundle size --json testdata/");
    let files = items(&report["files"]);
    assert!(files.len() > 30);

    // The stored wheels hold files too, which are not on disk.
    let on_disk = files
        .iter()
        .filter(|file| !file["path"].as_str().unwrap().contains('!'));
    for file in on_disk {
        let device = number(&file["device"]);
        let parts = number(&file["host"]) + device + number(&file["padding"]);
        let path = scratch.path(file["path"].as_str().unwrap());
        assert_eq!(parts, path.metadata().unwrap().len(), "{file}");

        let targets = items(&file["targets"]).iter();
        let stored: u64 = targets.map(|target| number(&target["stored"])).sum();
        assert_eq!(stored, device, "{file}");
    }
}

fn file_size(name: &str) -> u64 {
    sample(name).len() as u64
}

/// Returns the size that `readelf` gives for a section of a sample.
fn section_size(file: &str, section: &str) -> u64 {
    let table = Scratch::default().run(0, &format!("readelf -SW testdata/{file}"));
    // The type, the address and the offset stand between the name and the size.
    let mut words = table.split_whitespace().skip_while(|word| *word != section);
    u64::from_str_radix(words.nth(4).unwrap(), 16).unwrap()
}

/// Checks the sizes of a sample whose containers and images have so many bytes.
#[track_caller]
fn assert_sizes(file: &str, containers: u64, images: u64) {
    let report = Scratch::default().json(0, &format!("fatbundle size --json testdata/{file}"));
    let sizes = &report["files"][0];
    assert_eq!(sizes["size"], file_size(file));
    assert_eq!(sizes["host"], file_size(file) - containers);
    assert_eq!(sizes["device"], images);
    assert_eq!(sizes["padding"], containers - images);
    assert_eq!(sizes["decompressed"], images);
}

/// The host's part is what remains, so the sum alone would hold for any figures. The numbers here
/// are from the containers' headers.
#[test]
fn the_parts_have_the_sizes_of_the_sections_and_of_the_files_that_went_in() {
    assert_sizes("host/x86_64.o", 0, 0);

    let section = "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown";
    let bitcode = section_size("sycl/scale.o", section);
    assert_sizes("sycl/scale.o", bitcode, bitcode);
    assert_sizes("sycl/libscale.a", bitcode, bitcode);

    let micobj = section_size("mic/fat.o", ".micobj");
    assert_sizes("mic/fat.o", micobj, file_size("mic/tripleMIC.o"));

    let fatbin = section_size("hip/kernel.o", ".hip_fatbin");
    assert_sizes("hip/kernel.o", fatbin, 3808 + 4528);

    let offloading = section_size("openmp/omp_lib.o", ".llvm.offloading");
    assert_sizes("openmp/omp_lib.o", offloading, 1528);

    assert_sizes(
        "containers/two.offload",
        file_size("containers/two.offload"),
        file_size("images/add.spv") + file_size("host/lto.o"),
    );
    assert_sizes(
        "containers/plain.bundle",
        file_size("containers/plain.bundle") - file_size("src/host.c"),
        file_size("src/add.cl") + file_size("images/add.spv"),
    );
}

fn member<'a>(sizes: &'a Value, name: &str) -> &'a Value {
    let mut members = items(&sizes["members"]).iter();
    members.find(|member| member["name"] == name).unwrap()
}

#[test]
fn size_tells_stored_from_decompressed_and_counts_duplicates() {
    let scratch = Scratch::default();
    scratch.copy("hip/kernel.o", "plain.o");
    scratch.copy("hip/kernel.o", "copy.o");
    scratch.run(0, "ar rcs lib.a plain.o copy.o testdata/cuda/zstd.fatbin");

    let chart = scratch.run(0, "fatbundle size lib.a");
    assert!(chart.contains('█') && chart.contains("kernel_a"), "{chart}");

    let report = scratch.json(0, "fatbundle size --json lib.a");
    let sizes = &report["files"][0];
    let copy = member(sizes, "copy.o");
    assert_eq!(sizes["duplicates"]["images"], 2);
    assert_eq!(sizes["duplicates"]["stored"], number(&copy["stored"]));

    let plain = member(sizes, "plain.o");
    assert_eq!(number(&plain["stored"]), number(&plain["decompressed"]));

    let packed = member(sizes, "zstd.fatbin");
    assert!(number(&packed["stored"]) * 3 < number(&packed["decompressed"]));

    // HIP aligns each image to a page.
    assert!(number(&sizes["padding"]) > 8000);
}

#[test]
fn the_json_of_diff_names_only_the_changed_target() {
    /// The header of a SPIR-V module names the tool that wrote it at this offset.
    const GENERATOR: usize = 8;

    let scratch = Scratch::default();
    scratch.run(
        0,
        "fatbundle pack --image openmp-spirv64-unknown-unknown=testdata/images/add.spv \
         --image hip-amdgcn-amd-amdhsa--gfx90a=testdata/src/add.cl --compress -o one",
    );
    let mut edited = sample("images/add.spv");
    edited[GENERATOR] ^= 0xff;
    scratch.write("edited.spv", edited);
    scratch.run(
        0,
        "fatbundle replace one --image spirv64=edited.spv -o changed",
    );

    let changes = scratch.json(1, "fatbundle diff --json one changed");
    assert_eq!(changes["same"], false);
    let [target] = items(&changes["targets"]) else {
        panic!("not exactly one target has changed: {changes}");
    };
    assert_eq!(target["change"], "changed");
    assert_eq!(target["kernels"][0]["name"], "add_one");
}
