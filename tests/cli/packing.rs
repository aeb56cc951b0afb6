//! `pack`, and `extract --host` with `pack --manifest`.

use std::fs;

use crate::common::run;

#[test]
fn a_second_reader_finds_the_image_in_every_kind_of_host() {
    for host in ["x86_64.o", "i386.o", "ppc32.o", "s390x.o", "x86_64.obj"] {
        let scratch = run(&format!("fatbundle pack $T/host/{host} --image spir64=$T/images/add.spv -o fat"));
        let bytes = fs::read(scratch.path().join("fat")).unwrap();
        let sections: Vec<(String, std::ops::Range<usize>)> = match goblin::Object::parse(&bytes).unwrap() {
            goblin::Object::Elf(elf) => elf
                .section_headers
                .iter()
                .map(|section| (elf.shdr_strtab[section.sh_name].into(), section.file_range().unwrap_or(0..0)))
                .collect(),
            goblin::Object::COFF(coff) => {
                let range = |start, size| start as usize..(start + size) as usize;
                coff.sections
                    .iter()
                    .map(|section| {
                        (section.name().unwrap().into(), range(section.pointer_to_raw_data, section.size_of_raw_data))
                    })
                    .collect()
            }
            _ => panic!("{host} is no object any more"),
        };
        let contents = |name: &str| &bytes[sections.iter().find(|(found, _)| found == name).unwrap().1.clone()];
        assert_eq!(
            contents("__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown"),
            fs::read(crate::common::testdata().join("images/add.spv")).unwrap()
        );
        assert_eq!(
            contents(".tgtsym")
                .split(|&byte| byte == 0)
                .filter(|row| row.ends_with(b"-unknown.add_one") || row.ends_with(b"-unknown.add_two"))
                .count(),
            2
        );
    }
}

#[test]
fn a_packed_object_links_and_packing_again_replaces() {
    run(r#"
        hip=hip-amdgcn-amd-amdhsa--gfx90a
        fatbundle pack $T/host/x86_64.o --image spir64=$T/images/add.spv --image $hip=$SRC/add.cl -o fat.o
        fatbundle pack $T/host/x86_64.o --image spir64=$T/images/add.spv --image $hip=$SRC/add.cl -o same.o; cmp fat.o same.o
        fatbundle pack fat.o --image hip-amdgcn-amd-amdhsa-gfx90a=$SRC/host.c -o fat.o
        equal "$(digests fat.o)" "$(file_digests $T/images/add.spv $SRC/host.c)"
        equal "$(readelf -SW fat.o | grep -c __CLANG_OFFLOAD_BUNDLE__)" 3
        echo 'int triple(int); int main(void) { return triple(0); }' | gcc -x c - -x none fat.o -o app; ./app
        fatbundle pack $T/hip/kernel.o --image hip-amdgcn-amd-amdhsa--gfx906=$SRC/add.cl --compress -o more.o
        gcc -shared more.o $SRC/hip_runtime_stub.c -o libmore.so; prints "3 images" fatbundle list libmore.so; says compressed
    "#);
}

#[test]
fn packing_into_an_archive_needs_one_member() {
    run(r#"
        image="--image spir64=$T/images/add.spv"
        mkdir a; cp $T/host/x86_64.o x.o; cp $T/mic/pmgrid.o a/x.o; ar qcs lib.a x.o a/x.o
        status 2 fatbundle pack lib.a $image -o out.a; says "x.o#1, x.o#2"
        status 2 fatbundle pack lib.a --member x.o $image -o out.a
        status 1 fatbundle pack lib.a --member y.o $image -o out.a; absent out.a
        fatbundle pack lib.a --member 'x.o#2' $image -o out.a
        prints "x.o#2" fatbundle list out.a; prints "pmgrid_mp_masterproc_ in x.o" nm -s out.a
    "#);
}

#[test]
fn what_no_consumer_would_take_is_refused_or_warned_of() {
    run(r#"
        host=$T/host/x86_64.o spv=$T/images/add.spv
        status 2 fatbundle pack $host --image spir64=$spv --compress -o out; says "would not be accepted"
        status 2 fatbundle pack --format offload-binary --image spir64=$spv --compress -o out
        status 2 fatbundle pack $T/sycl/good --image spir64=$spv -o out; says "linked file"
        status 2 fatbundle pack $host --image nonsense=$spv -o out
        status 2 fatbundle pack $host --image spir64=$spv --image sycl-spir64-unknown-unknown=$spv -o out
        status 2 fatbundle pack $SRC/host.c --image spir64=$spv -o out
        status 2 fatbundle pack $host --image spir64=missing -o out; absent out
        cp $spv mine.spv; status 2 fatbundle pack --image spir64=mine.spv -o mine.spv; cmp mine.spv $spv
        status 0 fatbundle pack $host --image spir64_gen=$T/images/several -o out; says warning "fatbundle wrap"
        prints "lacks 2 kernels" fatbundle pack $T/sycl/scale.o --image spir64=$spv -o other
        prints "cannot run" fatbundle pack $host --image hip-amdgcn-amd-amdhsa--gfx90a=$spv -o other
        prints add_two fatbundle list --kernels out; says intel-gpu-archive 64.12.0.0
    "#);
}

#[test]
fn compressed_bytes_do_not_depend_on_the_number_of_cores() {
    run(r#"
        head -c 9000000 "$(command -v fatbundle)" > big
        for version in 1 2 3; do
            fatbundle pack --image spir64=big --compress-version $version -o packed
            equal "$(od -An -tu2 -j4 -N2 packed | xargs)" $version; equal "$(digests packed)" "$(file_digests big)"; smaller packed big
        done
        taskset -c 0 fatbundle pack --image spir64=big --compress-version 3 -o - | cmp - packed
    "#);
}

#[test]
fn every_unlinked_file_is_rebuilt_from_its_manifest() {
    run(r#"
        ar rcs mixed.a $T/sycl/{scale,device}.o $T/hip/kernel.o $T/mic/fat.o $T/cuda/cuda.o $SRC/host.c
        for file in mixed.a $T/sycl/{*.o,*.obj,*.a,*.lib} $T/hip/{*.o,*.obj,*.hipfb} $T/openmp/*.o $T/cuda/* $T/containers/* $T/mic/{fat,merged}.o; do
            rm -rf parts; fatbundle extract $file --host -o parts > /dev/null
            for host in parts/host-*.o parts/host-*.obj; do [ ! -e $host ] || equal "$file $(targets $host)" "$file "; done
            fatbundle pack --manifest parts/manifest.json -o again
            fatbundle diff $file again > /dev/null; equal "$(targets again)" "$(targets $file)"
            case $file in *.o | *.a) diff <(nm -gs $file 2>/dev/null) <(nm -gs again 2>/dev/null) ;; esac
            case $file in */plain.* | *.offload | */text.bundle) cmp $file again ;; esac
        done
    "#);
}

#[test]
fn a_manifest_is_read_as_people_save_it() {
    let scratch = run(
        "fatbundle extract $T/sycl/libscale.a --host -o parts; fatbundle pack --manifest parts -o clean.a; mkdir parts/sub; mv parts/0-* parts/sub",
    );
    let path = scratch.path().join("parts/manifest.json");
    // Through `Value` the keys come out sorted, which is another order.
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let text = format!("{manifest:#}").replace("\"0-", "\"sub\\\\0-").replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for saved in [
        text.clone().into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
    ] {
        fs::write(&path, saved).unwrap();
        scratch.run("fatbundle pack --manifest parts/manifest.json -o again.a; cmp clean.a again.a");
    }
}

#[test]
fn a_manifest_that_does_not_fit_its_files_is_refused() {
    run(r#"
        fatbundle extract $T/sycl/scale.o -o partial; status 2 fatbundle pack --manifest partial -o out; says --host
        fatbundle extract $T/sycl/scale.o --host -o parts
        sed 's/"schema": 1/"schema": 2/' parts/manifest.json > parts/newer.json; status 2 fatbundle pack --manifest parts/newer.json -o out
        sed 's/"0-/"..\/partial\/0-/' parts/manifest.json > parts/escape.json; status 2 fatbundle pack --manifest parts/escape.json -o out; says outside
        flip parts/0-* 100; status 2 fatbundle pack --manifest parts -o out; says SHA-256; absent out
        status 2 fatbundle extract $T/sycl/good --host -o never; absent never
    "#);
}

#[test]
fn what_users_stored_with_the_first_release_still_opens() {
    run(r#"
        stored=$T/stored/schema-1
        fatbundle pack --manifest $stored/parts -o again.a
        for library in $stored/repaired.a again.a; do
            passes $library --manifest $stored/parts; says "note[ready] fill.obj"
            fatbundle repair $library -o same.a; cmp $library same.a
        done
        passes $stored/app; prints ScaleKernel fatbundle list --kernels $stored/app
    "#);
}
