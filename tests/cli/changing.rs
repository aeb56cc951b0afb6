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
            scratch.path(file["path"].as_str().unwrap()).metadata().unwrap().len()
        );
        assert_eq!(
            file["targets"].as_array().unwrap().iter().map(|target| target["stored"].as_u64().unwrap()).sum::<u64>(),
            part("device"),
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
    let member =
        |name: &str| sizes["members"].as_array().unwrap().iter().find(|member| member["name"] == name).unwrap();
    assert_eq!(
        json!([sizes["duplicates"]["images"], sizes["duplicates"]["stored"]]),
        json!([2, member("copy.o")["stored"]])
    );
    assert_eq!(member("plain.o")["stored"], member("plain.o")["decompressed"]);
    assert!(
        member("zstd.fatbin")["stored"].as_u64().unwrap() * 3 < member("zstd.fatbin")["decompressed"].as_u64().unwrap()
    );
    assert!(sizes["padding"].as_u64().unwrap() > 8000, "HIP aligns each image to a page");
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
    scratch.run(0, "fatbundle replace one --image spirv64=edited.spv -o changed");
    let changes = scratch.json(1, "fatbundle diff --json one changed");
    assert_eq!(
        json!([changes["same"], changes["targets"][0]["change"], changes["targets"][0]["kernels"][0]["name"]]),
        json!([false, "changed", "add_one"])
    );
    assert_eq!(changes["targets"].as_array().unwrap().len(), 1);
}
