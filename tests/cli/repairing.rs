//! `wrap` and `repair`, with a stand-in runtime that prints what is registered with it.

use crate::common::run;

/// `registers FILE...` links and runs a program; the runtime prints the size of each image that it is given.
const RUNTIME: &str = r#"
    cat > runtime.c <<'END'
#include <stdio.h>
struct image { short version; char kind, format; char *text[5], *begin, *end, *tables[4]; };
struct descriptor { short version, count; struct image *images; };
void __sycl_register_lib(struct descriptor *d) { for (int i = 0; i < d->count; i++) printf("%s:%ld ", d->images[i].text[0], d->images[i].end - d->images[i].begin); }
void __sycl_unregister_lib(struct descriptor *d) { printf("unregistered"); }
END
    gcc -shared -fPIC runtime.c -Wl,-soname,libsycl.so.8 -o libsycl.so.8
    echo 'int main(void) { return 0; }' | gcc -x c -c - -o main.o
    link() { gcc main.o "$@" -Wl,--no-as-needed,--unresolved-symbols=ignore-all,-z,lazy,-rpath,$PWD libsycl.so.8 -lstdc++ -o app; }
    cp $T/sycl/{good,libscale.a,scale.o} .; fatbundle extract good -o parts
    REGISTERED="spir64:$(cat parts/*.spv | wc -c) unregistered"
    # Stands for a member with kernels, without needing the real runtime's functions.
    printf '.globl launch\nlaunch: ret\n.section .note.GNU-stack\n' | as -o host.o
    fatbundle extract scale.o -o fat; fatbundle pack host.o --image "spir64=$(echo fat/*.bc)" -o member.o; ar rcs libx.a member.o
"#;

#[test]
fn a_wrapped_object_registers_the_donors_images_whole() {
    run(&format!(
        r#"{RUNTIME}
        for source in "--from good" "--manifest parts/manifest.json" "--image spir64=$(echo parts/*.spv)"; do
            fatbundle wrap $source -o wrapped.o; link wrapped.o -Wl,--gc-sections; prints "$REGISTERED" ./app
        done
        attributes() {{ rm -rf again; fatbundle extract $1 -o again > /dev/null; sed -n '/"attributes"/,/"units"/p' again/manifest.json | grep -v '"file"'; }}
        for donor in good $T/sycl/{{device-compressed.o,device-cpu-aot.o,good.exe}}; do for host in x86_64-linux-gnu x86_64-pc-windows-msvc; do
            fatbundle wrap --from $donor --host $host -o wrapped; equal "$(attributes $donor)" "$(attributes wrapped)"
        done; done
        prints "SYCL/misc properties" attributes good
        fatbundle wrap --from good --record-version 3 -o three.o; prints '"version": 3' attributes three.o; fatbundle diff good three.o
        status 2 fatbundle wrap --from scale.o -o never; says "device link"
        status 2 fatbundle wrap --image spir64=$T/images/zebin -o never
        status 2 fatbundle wrap --from good --host aarch64-linux-gnu -o never; absent never
        "#
    ));
}

#[test]
fn a_library_is_finished_from_a_donor_or_by_the_compiler() {
    run(&format!(
        r#"{RUNTIME}
        link -Wl,-u,launch libx.a; prints "" ./app; never_says spir64
        printf '#!/bin/sh\necho "$@" > arguments\nfor last; do :; done\ncp %s "$last"\n' $T/sycl/device.o > "my compiler"; chmod +x "my compiler"
        status 0 fatbundle repair libx.a --compiler "'./my compiler' '-DA=\$(touch shell)'" --dry-run -o never.a; says would; absent arguments; absent never.a
        fatbundle repair libx.a --compiler "'./my compiler' '-DA=\$(touch shell)'" -o compiled.a; prints '$(touch shell) -fsycl -fsycl-link' cat arguments; absent shell
        status 0 fatbundle repair libx.a --from good -o donated.a; says "do not prove equal source"
        cp libx.a own.a; ar rs own.a $T/sycl/device.o; fatbundle repair own.a --compiler false -o own.a
        for library in compiled.a donated.a own.a; do
            passes $library; says "note[ready] member.o"
            link -Wl,-u,launch $library; prints "$REGISTERED" ./app
            link $library; status 0 ./app; never_says spir64
            prints "nothing to repair" fatbundle repair $library -o twice.a; cmp $library twice.a
        done
        cp libx.a before.a
        status 2 fatbundle repair libx.a --compiler "sh -c 'echo no licence >&2; exit 3'" -o libx.a; says "no licence"
        status 2 fatbundle repair libx.a --compiler true -o libx.a
        PATH=$(dirname "$(command -v fatbundle)") status 2 fatbundle repair libx.a -o libx.a; says --compiler
        status 2 fatbundle repair libx.a --from $T/sycl/good.exe -o libx.a; says ScaleKernel
        cmp libx.a before.a
        "#
    ));
}

#[test]
fn a_linked_file_is_mended_without_a_linker() {
    run(&format!(
        r#"{RUNTIME}
        link member.o; chmod 751 app; cp app before; mkdir out
        status 2 fatbundle repair app -o out/app; says --from ScaleKernel
        PATH=$(dirname "$(command -v fatbundle)") fatbundle repair app --from parts/manifest.json -o out/app
        cmp app before; mv out moved; equal "$(stat -c %a moved/app)" 751
        prints "$REGISTERED" moved/app; strip moved/*; prints "$REGISTERED" moved/app; passes moved/app
        mkdir copy; fatbundle repair moved/app --from good -o copy/app; diff -r moved copy
        rm copy/app.kernels.so; finds kernel-library-missing copy/app
        fatbundle repair copy/app --from good -o copy/app; cmp copy/app moved/app; prints "$REGISTERED" copy/app
        fatbundle repair good -o same; cmp good same
        fatbundle repair app --from good -o '$LIB (1)'; prints "$REGISTERED" './$LIB (1)'
        "#
    ));
}

#[test]
fn a_pe_file_gets_a_dll_and_loses_its_signature() {
    let scratch = run("cp $T/sycl/lost.exe .");
    let path = scratch.path().join("lost.exe");
    let mut bytes = std::fs::read(&path).unwrap();
    let directory = goblin::pe::PE::parse(&bytes).unwrap().header.dos_header.pe_pointer as usize + 24 + 112 + 4 * 8;
    let end = bytes.len() as u64;
    bytes[directory..][..8].copy_from_slice(&(end | 16 << 32).to_le_bytes());
    bytes.extend(b"\x10\0\0\0\0\x02\x02\0SIGNATUR");
    std::fs::write(&path, bytes).unwrap();
    scratch.run("prints signature fatbundle repair lost.exe --from $T/sycl/good.exe -o app.exe; passes app.exe");
    let [program, library] =
        ["app.exe", "app.exe.kernels.dll"].map(|name| std::fs::read(scratch.path().join(name)).unwrap());
    let [program, library] = [&program, &library].map(|bytes| goblin::pe::PE::parse(bytes).unwrap());
    let import = program.imports.last().unwrap();
    assert_eq!((import.dll, Some(&*import.name)), ("app.exe.kernels.dll", library.exports[0].name));
    assert_eq!(library.libraries, ["sycl8.dll"]);
    assert!(program.certificates.is_empty());
}

#[test]
fn removed_sections_come_back_by_content_and_not_by_name() {
    run(r#"
        mkdir originals; cp $T/sycl/scale.o originals/renamed.o; cp $T/openmp/omp_lib.o originals/scale.o
        objcopy -w -R '__CLANG_OFFLOAD*' -R .tgtsym $T/sycl/scale.o scale.o; objcopy -R .llvm.offloading $T/openmp/omp_lib.o omp.o
        ar rcs libx.a scale.o omp.o
        status 2 fatbundle repair libx.a --from originals/scale.o -o out.a; says ScaleKernel; absent out.a
        prints "host code is identical" fatbundle repair libx.a --from originals -o out.a
        equal "$(digests out.a --member scale.o)" "$(digests $T/sycl/scale.o)"; equal "$(digests out.a --member omp.o)" "$(digests $T/openmp/omp_lib.o)"
        fatbundle repair out.a --from originals -o twice.a; cmp out.a twice.a

        ar rcs spirv.a $T/sycl/scale-spirv.o
        PATH=$(dirname "$(command -v fatbundle)") fatbundle repair spirv.a -o spirv.a; prints ScaleKernel readelf -p .tgtsym spirv.a
    "#);
}

#[test]
fn a_companion_is_rebuilt_only_from_matching_halves() {
    run(r#"
        mkdir good stale; cp $T/mic/tripleMIC.o good; cp $T/mic/rebuiltMIC.o stale/tripleMIC.o
        ar rcs libx.a $T/mic/{triple,pmgrid}.o; ar rcs libxMIC.a stale/tripleMIC.o; cp libxMIC.a before.a
        status 2 fatbundle repair libx.a --from stale -o libx.a; says "another build"; cmp libxMIC.a before.a
        fatbundle repair libx.a --from stale --from good -o libx.a; cmp <(ar p libxMIC.a) good/tripleMIC.o; passes libx.a
        ar rcs fat.a $T/mic/fat.o; fatbundle repair fat.a -o out.a; cmp fat.a out.a; equal "$(ar t outMIC.a)" fatMIC.o
    "#);
}

#[test]
fn what_cannot_be_mended_gets_the_build_change() {
    run(r#"
        status 2 fatbundle repair $T/mic/program-lost -o never; says "link with icc"
        status 2 fatbundle repair $T/openmp/omp_lost --from $T/openmp/omp_good -o never; says "link again"
        fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o gfx.obj
        status 2 fatbundle repair $T/sycl/good.exe --from gfx.obj -o never; says xilink
        prints "none was compiled" fatbundle repair $T/host/x86_64.o -o same.o
        absent never
    "#);
}

#[test]
fn a_member_that_is_rebuilt_after_a_repair_is_linked_again() {
    run(&format!(
        r#"{RUNTIME}
        printf '#!/bin/sh\necho >> runs\nfor last; do :; done\ncp %s "$last"\n' $T/sycl/device.o > compiler; chmod +x compiler
        fatbundle repair libx.a --compiler ./compiler -o libx.a
        fatbundle extract $T/sycl/scale-spirv.o -o other; cp libx.a edited.a
        fatbundle replace edited.a --member member.o --image "spir64=$(echo other/*.spv)" -o edited.a
        ar rcs libx.a member.o
        for library in libx.a edited.a; do
            finds registration-stale $library
            rm runs; fatbundle repair $library --compiler ./compiler -o $library; equal "$(wc -l < runs) $(ar t $library | wc -l)" "1 2"
            passes $library; link -Wl,-u,launch $library; prints "$REGISTERED" ./app
        done
        "#
    ));
}

#[test]
fn files_beside_the_output_are_not_lost() {
    run(r#"
        ar rcs fat.a $T/mic/fat.o; echo precious > outMIC.a
        status 2 fatbundle repair fat.a -o out.a; equal "$(cat outMIC.a)" precious; status 2 fatbundle repair fat.a -o -
        cp $T/host/x86_64.o .; ar rcsT thin.a x86_64.o; mkdir elsewhere
        fatbundle repair thin.a -o elsewhere/lib.a; cmp <(ar p elsewhere/lib.a) x86_64.o
        fatbundle repair $T/sycl/lost --from $T/sycl/good -o app; fatbundle diff app $T/sycl/good
    "#);
}
