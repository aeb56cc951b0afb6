//! `list` and `extract`.

use std::fs;

use serde_json::json;

use crate::common::{Scratch, run, testdata};
use crate::crafted::{self, GPU};

#[test]
fn each_real_file_gives_its_images_and_kernels() {
    let (scale, sycl) = ("_ZTS11ScaleKernel", "sycl-spir64-unknown-unknown");
    let (hip, fill) = ("hipv4-amdgcn-amd-amdhsa--gfx1100", "_ZTSZ4fillPiE4Fill");
    for (file, count, container, target, kind, kernel) in [
        ("sycl/scale.o", 1, "clang-bundle", sycl, "llvm-bitcode", scale),
        ("sycl/scale-spirv.o", 1, "clang-bundle", sycl, "spirv", scale),
        ("sycl/scale-new-driver.o", 1, "offload-binary", sycl, "llvm-bitcode", scale),
        ("sycl/device-compressed.o", 1, "sycl-registration", "sycl-spir64", "spirv", scale),
        ("sycl/device-cpu-aot.o", 2, "sycl-registration", "sycl-spir64_x86_64", "cpu-aot", scale),
        ("sycl/good", 1, "sycl-registration", "sycl-spir64", "spirv", scale),
        ("sycl/fill.lib", 1, "clang-bundle", sycl, "llvm-bitcode", fill),
        ("sycl/device.obj", 1, "sycl-registration", "sycl-spir64", "spirv", fill),
        ("sycl/good.exe", 1, "sycl-registration", "sycl-spir64", "spirv", fill),
        ("hip/kernel.obj", 2, "clang-bundle", hip, "amd-code-object", "kernel_a"),
        ("hip/libkernels.so", 4, "clang-bundle", hip, "amd-code-object", "kernel_a"),
        ("hip/kernel-rdc.o", 2, "clang-bundle", "hip-amdgcn-amd-amdhsa--gfx1100", "llvm-bitcode", "kernel_a"),
        ("containers/two.offload", 2, "offload-binary", "openmp-spirv64-intel", "spirv", "add_two"),
        ("cuda/cuda-rdc.o", 3, "cuda-fatbin", "sm_80", "cubin", "_Z5shiftPii"),
        ("cuda/lz4.fatbin", 3, "cuda-fatbin", "sm_80", "cubin", "scale"),
        ("images/zebin", 1, "none", "spir64_gen", "zebin", "add_two"),
        ("images/patchtokens", 1, "none", "spir64_gen", "intel-gpu-legacy", "add_two"),
        ("images/add_one.isa", 1, "none", "gfx", "visa", "add_one"),
        ("mic/merged.o", 2, "mic", "mic", "k1om", "__offload_entry_demo_c_7tripleicc01"),
    ] {
        let listing = Scratch::default().json(&format!("fatbundle list --json --kernels $T/{file}"));
        let images = listing["files"][0]["images"].as_array().unwrap();
        let first = &images[0];
        assert_eq!(
            json!([images.len(), first["container"], first["target"], first["kind"]]),
            json!([count, container, target, kind]),
            "{file}"
        );
        assert!(first["kernels"].as_array().unwrap().contains(&json!(kernel)), "{file}: {first}");
    }
}

#[test]
fn the_json_has_the_agreed_fields() {
    let scratch = run(
        "cp $T/sycl/libscale.a $T/sycl/scale.o .; objcopy --dump-section __CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown=image scale.o",
    );
    let image = json!({
        "index": 0, "member": "scale.o", "container": "clang-bundle", "section": "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown",
        "target": "sycl-spir64-unknown-unknown", "kind": "llvm-bitcode", "size": scratch.path().join("image").metadata().unwrap().len(),
        "compressed": false, "sha256": scratch.run("file_digests image").trim(),
    });
    let expected = json!({"schema": 1, "files": [{"path": "libscale.a", "error": null, "images": [image]}]});
    assert_eq!(scratch.json("fatbundle list --json --hash libscale.a"), expected);
    let kind = |option| {
        scratch.json(&format!("fatbundle list --json {option} $T/containers/v3.bundle"))["files"][0]["images"][1]["kind"].clone()
    };
    assert_eq!([kind(""), kind("--hash")], [json!(null), json!("spirv")]);
}

#[test]
fn every_container_gives_the_bytes_that_went_in() {
    run(r#"
        for file in plain v2 v3; do
            fatbundle extract $T/containers/$file.bundle -o $file
            cmp $file/0-* $SRC/add.cl; cmp $file/1-*.spv $T/images/add.spv
        done
        equal "$(digests $T/containers/text.bundle)" "$(file_digests $SRC/add.cl $SRC/kernel.hip)"
        equal "$(digests $T/containers/two.offload)" "$(file_digests $T/images/add.spv $T/host/lto.o)"
        equal "$(digests $T/sycl/device-compressed.o)" "$(digests $T/sycl/good)"
        for mode in zstd lz4; do equal "$(digests $T/cuda/$mode.fatbin)" "$(digests $T/cuda/plain.fatbin)"; done
        equal "$(digests - < $T/sycl/good)" "$(digests <(cat $T/sycl/good))"
    "#);
}

#[test]
fn bundles_in_a_row_are_walked_by_size_and_not_by_magic() {
    let scratch = Scratch::default();
    let tricky = crafted::zlib_version_1(&crafted::bundle(&[(GPU.as_bytes(), b"CCOB\x02\0\x01\0 only by chance")]));
    let real =
        ["plain", "v2", "v3"].map(|name| fs::read(testdata().join(format!("containers/{name}.bundle"))).unwrap());
    fs::write(scratch.path().join("row"), [tricky.clone(), tricky, vec![0; 5000], real.concat()].concat().repeat(12))
        .unwrap();
    scratch.run(
        r#"
        objcopy --add-section .hip_fatbin=row $T/host/x86_64.o row.o
        for file in row row.o; do prints "96 images" fatbundle list $file; says "--all shows"; done
        fatbundle extract row.o --index 1 -o one; prints "only by chance" tr -d '\0' < one/01-*
        equal "$(fatbundle list --all row | wc -l)" 98
        "#,
    );
}

#[test]
fn offload_binaries_of_version_2_and_nested_ones() {
    let scratch = Scratch::default();
    let inner = crafted::offload_version_2(&[("gfx90a", b"first"), ("gfx1100", b"second")]);
    fs::write(scratch.path().join("outer"), crafted::offload_version_2(&[("", &inner)])).unwrap();
    fs::write(scratch.path().join("inner"), inner).unwrap();
    scratch.run(
        r#"
        equal "$(targets inner)" "openmp-amdgcn-amd-amdhsa--gfx90a openmp-amdgcn-amd-amdhsa--gfx1100"
        fatbundle llvm-offload-binary outer --image=file=found,arch=gfx1100; equal "$(cat found)" second
        prints offload-binary fatbundle list outer --target gfx1100
        "#,
    );
}

#[test]
fn selections() {
    run(r#"
        so=$T/hip/libkernels.so
        for pattern in gfx90a 'gfx9*' hip-amdgcn-amd-amdhsa-gfx90a hipv4-amdgcn-amd-amdhsa--gfx90a; do prints "2 images" fatbundle list $so --target "$pattern"; done
        prints "1 image" fatbundle list $so --target gfx90a --kernel '*_b'
        for kernel in ScaleKernel _ZTS11ScaleKernel; do prints "1 image" fatbundle list $T/sycl/good --kernel $kernel; done
        prints "3 images" fatbundle list $T/cuda/cuda.o --kernel shift
        status 1 fatbundle extract $so --target gfx906 -o none; says gfx90a gfx1100; absent none
        status 1 fatbundle list $so --kernel nothing
        status 0 fatbundle list $so $T/sycl/good --target spir64
        status 1 fatbundle extract $T/host/x86_64.o -o none
        prints "no device code" fatbundle list $T/host/x86_64.o $T/host/lto.o
        status 2 fatbundle list $SRC/host.c
        prints libkernels.so fatbundle list $T; never_says host.c
    "#);
}

#[test]
fn archives_of_every_kind() {
    run(r#"
        mkdir a b; cp $T/sycl/scale.o a/x.o; cp $T/hip/kernel.o b/x.o; echo text > notes.txt
        ar qcs twice.a a/x.o notes.txt b/x.o; ar rcsT thin.a a/x.o b/x.o
        for library in twice.a thin.a; do equal "$(digests $library)" "$(digests a/x.o b/x.o)"; done
        prints "x.o#2" fatbundle list twice.a
        fatbundle extract twice.a --member 'x.o#2' -o second; equal "$(file_digests second/[0-9]*)" "$(digests b/x.o)"
        fatbundle extract twice.a --host -o all; equal "$(cd all; echo host-*)" "host-notes.txt host-x.o host-x~2.o"
        rm b/x.o; status 2 fatbundle list thin.a; says "thin.a(b/x.o)"
    "#);
}

#[test]
fn merged_fat_objects_are_split_or_reported() {
    run(r#"
        echo 'int other;' | gcc -x c -c - -o other.o
        for image in $T/images/add.spv $T/host/lto.o $T/images/zebin $SRC/add.cl; do
            fatbundle pack $T/host/x86_64.o --image spir64=$image -o a.o; fatbundle pack other.o --image spir64=$image -o b.o
            ld -r a.o b.o -o merged.o
            if [ $image = $SRC/add.cl ]; then status 2 fatbundle list merged.o; says "cannot be told apart"; continue; fi
            equal "$(digests merged.o)" "$(file_digests $image $image)"
            rm -rf parts; fatbundle extract merged.o --host -o parts; prints triple nm parts/host-merged.o; says other
        done
    "#);
}

#[test]
fn an_image_that_looks_like_elf_stays_opaque() {
    run(r#"
        head -c 100 $T/host/x86_64.o > fake
        fatbundle pack $T/host/x86_64.o --image openmp-x86_64-pc-linux-gnu=fake --image openmp-aarch64-unknown-linux-gnu=$T/hip/libkernels.so -o fat.o
        prints opaque fatbundle list --kernels fat.o
        fatbundle extract fat.o -o parts; equal "$(file_digests parts/[0-9]*)" "$(file_digests fake $T/hip/libkernels.so)"
    "#);
}

#[test]
fn rows_of_zeros_in_the_image_table_are_skipped() {
    run(r#"
        printf '.section .tgtimg,"aw"\n.zero 48\n' | as -o padding.o
        gcc -shared -Wl,-z,noexecstack padding.o $T/sycl/device.o padding.o -o libx.so
        equal "$(digests libx.so)" "$(digests $T/sycl/good)"
        objcopy -R .tgtimg libx.so; equal "$(digests libx.so)" "$(digests $T/sycl/good)"
    "#);
}

#[test]
fn disassembly_survives_an_unknown_instruction() {
    run(r#"
        { cat $T/images/add.spv; printf '\xf0\xff\x02\x00\x01\x00\x00\x00\x00\x00\x01\x00'; } > new.spv
        fatbundle extract new.spv --disassemble -o parts
        prints 'OpEntryPoint Kernel' cat parts/*.spvasm; says '"add_one"' OpIAdd '!0x0002fff0 !0x00000001' OpNop
    "#);
}

#[test]
fn forms_that_are_not_decoded_say_so() {
    run(r#"
        objcopy --add-section .gnu.offload_lto_.decls.1=$SRC/host.c $T/host/x86_64.o gcc.o
        prints undecoded fatbundle list gcc.o; says gcc-offload
        prints "undecided[undecoded]" fatbundle verify gcc.o
        printf '.section .hipFatBinSegment,"aw"\n.balign 8\n.long 0x4b504948, 1\n.quad 0, 0\n' | as -o external.o
        prints external fatbundle list external.o; passes external.o; says device-code-external
    "#);
}
