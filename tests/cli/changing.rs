//! `size`, `diff`, `thin` and `replace`.

use serde_json::json;

use crate::common::{Scratch, run};

#[test]
fn the_parts_of_every_file_add_up() {
    let report = Scratch::default().json("fatbundle size --json $T");
    let files = report["files"].as_array().unwrap();
    assert!(files.len() > 30);
    for file in files {
        let part = |name: &str| file[name].as_u64().unwrap();
        assert_eq!(
            part("host") + part("device") + part("padding"),
            std::fs::metadata(file["path"].as_str().unwrap()).unwrap().len()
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
    let scratch = run(
        "cp $T/hip/kernel.o plain.o; cp $T/hip/kernel.o copy.o; ar rcs lib.a plain.o copy.o $T/cuda/zstd.fatbin; prints █ fatbundle size lib.a; says kernel_a",
    );
    let sizes = &scratch.json("fatbundle size --json lib.a")["files"][0];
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
fn diff_looks_through_containers_compression_and_order() {
    let scratch = run(r#"
        a=openmp-spirv64-unknown-unknown=$T/images/add.spv b=hip-amdgcn-amd-amdhsa--gfx90a=$SRC/add.cl
        fatbundle pack --image $a --image $b --compress -o one
        fatbundle pack $T/host/x86_64.obj --format offload-binary --image $b --image $a -o other
        prints same fatbundle diff one other
        fatbundle diff $T/cuda/zstd.fatbin $T/cuda/lz4.fatbin; fatbundle diff $T/sycl/good $T/sycl/device-compressed.o
        status 1 fatbundle diff $T/sycl/good $T/sycl/lost; says "removed kernel ScaleKernel"
        status 1 fatbundle diff $T/hip/kernel.o $T/hip/libkernels.so; says "added   kernel kernel_b"
        status 2 fatbundle diff one missing
        cp $T/images/add.spv edited.spv; flip edited.spv 8; fatbundle replace one --image spirv64=edited.spv -o changed
    "#);
    let changes = scratch.json("fatbundle diff --json one changed || equal $? 1");
    assert_eq!(
        json!([changes["same"], changes["targets"][0]["change"], changes["targets"][0]["kernels"][0]["name"]]),
        json!([false, "changed", "add_one"])
    );
    assert_eq!(changes["targets"].as_array().unwrap().len(), 1);
}

#[test]
fn thin_keeps_exactly_what_was_asked_for() {
    run(r#"
        for case in hip/kernel.o=gfx90a hip/kernel.obj=gfx90a hip/kernel-compressed.o=gfx1100 hip/kernel-rdc.o=gfx90a hip/kernel.hipfb=gfx90a \
                    cuda/cuda.o=sm_90 cuda/cuda-rdc.o=compute_90 cuda/zstd.fatbin='sm_*' sycl/device-cpu-aot.o=spir64; do
            file=$T/${case%=*}
            fatbundle thin $file --keep "${case#*=}" -o thin; smaller thin $file
            equal "$(digests thin)" "$(digests $file --target "${case#*=}")"; passes thin
        done
        ar rcs lib.a $T/hip/kernel.o $T/host/x86_64.o; fatbundle thin lib.a --drop gfx1100 -o lib.a
        gcc -shared -Wl,-u,kernel_a lib.a $SRC/hip_runtime_stub.c -o libx.so; equal "$(targets libx.so)" hipv4-amdgcn-amd-amdhsa--gfx90a
    "#);
}

#[test]
fn thin_guards_against_loss() {
    run(r#"
        status 2 fatbundle thin $T/sycl/libscale.a --drop spir64 -o out; says ScaleKernel --force
        status 1 fatbundle thin $T/hip/kernel.o --keep gfx90a --keep gfx90x -o out; says gfx90x gfx1100
        status 2 fatbundle thin $T/hip/libkernels.so --keep gfx90a -o out; says "linked file"; absent out
        fatbundle thin $T/sycl/scale.o --drop spir64 --force -o out
        status 0 readelf -SW out; never_says __CLANG; never_says .tgtsym
    "#);
}

#[test]
fn replace_swaps_one_image_and_keeps_the_tables_right() {
    run(r#"
        spv=$T/images/add.spv
        status 0 fatbundle replace $T/sycl/libscale.a --image spir64=$spv -o lib.a; says "lacks 2 kernels"
        equal "$(digests lib.a)" "$(file_digests $spv)"
        prints add_one readelf -p .tgtsym lib.a; never_says ScaleKernel
        ar rcs two.a $T/hip/kernel.o $T/hip/kernel-compressed.o
        status 2 fatbundle replace two.a --image gfx90a=$spv -o out; says "index 1 (kernel.o" "index 3"
        fatbundle replace two.a --image gfx90a=$spv --member kernel-compressed.o -o out
        equal "$(digests out --index 3)" "$(file_digests $spv)"; equal "$(digests out --index 1)" "$(digests two.a --index 1)"
        fatbundle replace $T/containers/two.offload --image gfx90a=$spv -o out; equal "$(digests out)" "$(file_digests $spv $spv)"
        status 1 fatbundle replace two.a --image gfx906=$spv -o never
        status 2 fatbundle replace $T/cuda/cuda.o --image sm_90=$spv -o never; absent never
    "#);
}
