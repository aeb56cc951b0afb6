//! `verify`, on the ways in which people lose device code.

use serde_json::json;

use crate::common::{Scratch, run};

#[test]
fn healthy_files_pass() {
    run(r#"
        passes $T/sycl/{good,good.exe,libscale.a,fill.lib,*.o} $T/openmp/{omp_good,*.o} $T/{hip,cuda,host,images} $T/mic/{program,program-stripped,fat.o,triple.o}
        passes "$(command -v gcc)"
        prints "undecided[unreadable]" fatbundle verify $SRC/host.c; mkdir empty; status 1 fatbundle verify empty --require-target spir64
        status 2 fatbundle verify missing $T/sycl/lost; says kernel-missing
    "#);
}

#[test]
fn gfx_code_that_the_linker_dropped_or_that_never_was() {
    run(r#"
        fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o x.obj
        finds gfx-missing $T/sycl/good.exe --against x.obj; says xilink
        finds link-plain-linker --link -- link /nologo /dll x.obj /out:app.dll; passes --link -- xilink /dll x.obj
        fatbundle lib /out:x.lib x.obj; passes x.lib --require-target gfx
        prints "undecided[gfx-missing]" fatbundle verify $T/sycl/good.exe --against x.lib
        fatbundle lib /out:plain.lib $T/host/x86_64.obj; finds target-missing plain.lib --require-target gfx; says "no device code at all"
        objcopy --add-section _ILDATA=$SRC/host.c $T/host/x86_64.obj ipo.obj; finds target-missing ipo.obj --require-target gfx; says _ILDATA
    "#);
}

#[test]
fn a_plain_link_of_sycl_code() {
    let scratch = run(r#"
        cp $T/sycl/{lost,libscale.a} .
        finds kernel-missing lost; says ScaleKernel "fatbundle repair lost"
        finds kernel-missing $T/sycl/lost.exe; says "fill(int*)::Fill"
        objcopy -R .tgtsym lost by-literals; finds kernel-missing by-literals
        passes lost --with $T/sycl/good
        finds link-plain-linker --link -- ccache x86_64-linux-gnu-g++-12 $T/sycl/main.o -L . -lscale -o app
        finds link-missing-flag --link -- icpx $T/sycl/main.o libscale.a
        passes --link -- dpcpp $T/sycl/main.o libscale.a; passes --link -- mpicxx -cxx=icpx -fsycl $T/sycl/main.o libscale.a
        prints link-driver-unknown fatbundle verify --link -- my-linker $T/sycl/main.o libscale.a
        prints link-library-not-found fatbundle verify --link -- g++ $T/sycl/main.o -lelsewhere
        status 2 fatbundle verify --link -- g++ missing.o
    "#);
    let report = scratch.json("fatbundle verify --json lost --against libscale.a || equal $? 1");
    let finding = &report["files"][0]["findings"][0];
    assert_eq!(report["files"][0]["findings"].as_array().unwrap().len(), 1);
    assert_eq!(
        json!([
            report["schema"],
            finding["code"],
            finding["severity"],
            finding["input"],
            finding["member"],
            finding["symbols"][0]
        ]),
        json!([1, "kernel-missing", "error", "libscale.a", "scale.o", "_ZTS11ScaleKernel"])
    );
    assert_eq!(finding["fix"], "fatbundle repair lost --from libscale.a -o lost");
}

#[test]
fn a_library_behind_link_and_a_member_that_was_never_needed() {
    run(r#"
        cp $T/sycl/{fill.lib,libscale.a} .; echo '/nologo /link "fill.lib" /out:app.exe' > link.rsp
        finds link-after-link --link -- icx-cl -fsycl main.cpp @link.rsp; says fill.lib "before /link"
        passes --link -- icx-cl -fsycl main.cpp fill.lib /link /out:app.exe

        echo 'int triple(int); int main(void) { return triple(0); }' | gcc -x c -c - -o main.o
        gcc main.o libscale.a -o app; strip app -o stripped
        passes app stripped --against libscale.a; passes --link -- gcc main.o libscale.a
        finds link-plain-linker --link -- gcc main.o -Wl,--whole-archive libscale.a

        fatbundle wrap --image spir64=$T/images/add.spv -o other.o
        gcc -shared -s -Wl,-u,_Z9scale_sumii libscale.a other.o -o libpartial.so
        finds kernel-missing libpartial.so --against libscale.a; says "libscale.a(scale.o)" "did not see"
    "#);
}

#[test]
fn a_mic_program_without_its_image_or_runtime() {
    run(r#"
        cp $T/mic/{triple,tripleMIC}.o .
        prints libcoi_device.so.0 fatbundle verify $T/mic/program-stripped --against triple.o
        finds mic-image-missing $T/mic/program-lost
        finds mic-build-mismatch $T/mic/program-mismatched --against $T/mic/rebuilt.o; says rebuilt.o
        finds mic-entry-missing $T/mic/program --against $T/mic/fat-solver.o
        finds link-plain-linker --link -- gcc triple.o; says "error[link-missing-runtime]"
        finds link-missing-runtime --link -- xild triple.o
        passes --link -- mpiifort triple.o; finds link-missing-flag --link -- icc -qno-offload triple.o
        ar rcs libx.a triple.o; finds mic-companion-missing --link -- icc main.c libx.a
    "#);
}

#[test]
fn a_mic_library_and_its_companion() {
    run(r#"
        cp $T/mic/*.o .
        ar rcs libx.a triple.o pmgrid.o; finds mic-companion-missing libx.a
        printf '!<arch>\n' > libxMIC.a; finds mic-companion-empty libx.a
        mkdir old; cp rebuiltMIC.o old/tripleMIC.o; ar rcs libxMIC.a old/tripleMIC.o; finds mic-companion-stale libx.a
        ar rcs libxMIC.a tripleMIC.o; passes libx.a --require-target mic
        ar d libx.a triple.o; finds mic-companion-stale libx.a
        printf '!<arch>\n' > libxMIC.a; passes libx.a

        fatbundle ar -qoffload-build rcs liby.a solver.o pmgrid.o
        finds mic-symbol-host-only liby.a; says '`masterproc` in Fortran module `pmgrid`' "mark it for offload"
        ar rcs libz.a fat-solver.o; status 0 fatbundle verify libz.a
        status 1 fatbundle verify --strict libz.a; says "warning[mic-symbol-undefined]"
        rm tripleMIC.o; prints "undecided[mic-half-unknown]" fatbundle verify triple.o
    "#);
}

#[test]
fn what_a_static_library_needs() {
    run(r#"
        cp $T/sycl/*.o $T/openmp/*.o .
        ar rcs libx.a scale.o omp_linked.o; passes libx.a; says "note[needs-device-link] scale.o" "note[ready] omp_linked.o"
        ar rs libx.a device.o; prints "warning[registration-unreachable] device.o" fatbundle verify libx.a
        status 1 fatbundle verify --strict libx.a
        ar rcs spirv.a scale-spirv.o; finds tgtsym-missing spirv.a; finds tgtsym-missing --link -- icpx -fsycl main.o spirv.a
        finds link-wrong-driver --link -- icpx -fsycl main.o scale-new-driver.o
        objcopy -w -R '__CLANG_OFFLOAD*' scale.o bare.o; ar rcs bare.a bare.o; finds device-code-removed bare.a
        fatbundle extract $T/hip/kernel.o --host -o parts; finds device-code-removed parts/host-kernel.o

        finds entry-missing $T/openmp/omp_lost; says lib_sum
        ar rcs omp.a omp_lib.o; gcc -c $SRC/omp_main.c
        finds link-archive-skipped --link -- clang $OMP omp_main.o omp.a
        passes --link -- clang $OMP omp_main.o -Wl,--whole-archive omp.a
        finds link-missing-runtime --link -- gcc omp_main.o omp_linked.o; passes --link -- gcc omp_main.o omp_linked.o -lomptarget
    "#);
}

#[test]
fn required_targets_must_cover_every_kernel() {
    run(r#"
        passes $T/hip/libkernels.so --require-target gfx90a --require-target 'gfx11*'
        finds target-missing $T/cuda/cuda.o --require-target sm_100; says sm_80 sm_90
        ar rcs lib.a $T/hip/kernel.o $T/cuda/cuda.o; passes lib.a --require-target sm_90
        fatbundle extract $T/hip/libkernels.so --kernel kernel_b --target gfx90a -o parts
        fatbundle pack $T/host/x86_64.o --image "hip-amdgcn-amd-amdhsa--gfx90a=$(echo parts/*.hsaco)" -o second.o; ar rs lib.a second.o
        finds target-incomplete lib.a --require-target gfx1100; says second.o kernel_b
        fatbundle thin $T/hip/kernel.o --drop gfx1100 -o namesake.o; ar rcs same.a $T/hip/kernel.o namesake.o
        finds target-incomplete same.a --require-target gfx1100; says namesake.o
        : > nothing; fatbundle pack --image spir64=nothing -o bundle; finds target-missing bundle --require-target spir64
        for object in hip/kernel.o hip/kernel-rdc.o cuda/cuda.o; do fatbundle thin $T/$object --drop '*' --force -o none.o; finds device-code-removed none.o; done
    "#);
}

#[test]
fn unsound_images_are_findings() {
    Scratch::default().run(
        r#"
        head -c 600 $T/images/add.spv > cut.spv; fatbundle pack --image spir64=cut.spv -o bundle; finds damaged bundle; says SPIR-V
        fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=$T/images/add.spv -o bundle; finds image-target-mismatch bundle
        fatbundle extract $T/hip/kernel.o -o hip
        fatbundle pack --image "hip-amdgcn-amd-amdhsa--gfx90a=$(echo hip/0-*)" -o bundle; finds image-target-mismatch bundle; says gfx1100
        fatbundle replace $T/sycl/device.o --image spir64=$T/images/add.spv -o wrong.o; finds kernel-not-in-image wrong.o; says ScaleKernel
        passes $T/hip/kernel.o --manifest hip/manifest.json
        cp $T/hip/kernel.o changed.o; flip changed.o $(offset_of 'clang version' changed.o); finds manifest-mismatch changed.o --manifest hip
        "#,
    );
}

#[test]
fn link_options_that_change_what_is_linked() {
    run(r#"
        cp $T/sycl/{main,scale}.o $T/host/x86_64.o .; ar rcs fat.a scale.o; ar rcs plain.a x86_64.o
        mkdir plain; cp x86_64.o plain/scale.o; ar qcs twice.a plain/scale.o scale.o
        finds link-plain-linker --link -- g++ main.o twice.a
        finds link-plain-linker --link -- "g++ main.o fat.a -o 'my app'"
        finds link-plain-linker --link -- g++ -shared x86_64.o -Wl,-u,_Z9scale_sumii fat.a
        finds link-plain-linker --link -- clang++-22 -fsycl main.o fat.a
        finds link-plain-linker --link -- g++ $T/cuda/cuda-rdc.o
        finds link-after-link --link -- icpx -fsycl main.o -Wl,scale.o
        passes --link -- g++ $T/mic/pmgrid.o -Wl,--push-state,--whole-archive plain.a -Wl,--pop-state fat.a -Wl,--wrap,malloc --param x=4
        status 2 fatbundle verify --link -- g++ é.o
        passes --link -- ld -r scale.o x86_64.o -o merged.o
        echo 'INPUT(fat.a)' > libscript.so; prints undecided fatbundle verify --link -- g++ main.o -L. -lscript
    "#);
}
