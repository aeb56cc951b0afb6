//! `verify` agrees with what happens when the program runs.

use crate::run;

const LINKERS_AND_LOSSES: &str = r#"
    features
    ar rcs librest.a part2.o part3.o
    ln -s $LLVM/bin/ld.lld .
    vendor_link part1.o -shared -o libsome.so; fatbundle wrap --from libsome.so -o some.o
    for linker in bfd gold lld; do
        vendor_link -B. -fuse-ld=$linker app.o libfeatures.a -o good
        plain_link -fuse-ld=$linker app.o libfeatures.a -o lost
        plain_link -fuse-ld=$linker -Wl,--gc-sections app.o part1.o some.o librest.a -o partial
        for strip in true strip llvm-strip-22; do
            $strip good lost partial
            equal "$(agrees good) $(agrees lost) $(agrees partial)" "runs fails fails"
            passes good --against libfeatures.a
            finds kernel-missing partial --against librest.a --against part1.o
            says "librest.a(part3.o)" Across; never_says Unused
        done
    done
"#;

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2025_with_every_linker() {
    run(LINKERS_AND_LOSSES);
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2022_with_every_linker() {
    run(&format!("use_2022\n{LINKERS_AND_LOSSES}"));
}

#[test]
#[ignore = "needs the toolchains"]
fn link_commands_are_predicted() {
    run(r#"
        # predicts CODE COMMAND...: the forecast, the verdict on the result and the run all agree.
        predicts() {
            "${@:2}" -o app
            if [ $1 = ok ]; then passes --link -- "${@:2}"; else finds $1 --link -- "${@:2}"; fi
            equal "$1 $(agrees app)" "$1 $([ $1 = ok ] && echo runs || echo fails)"
        }
        icpx="icpx -fsycl -Wl,-rpath,$DPCPP/lib"
        scale
        predicts ok $icpx main.o libscale.a
        predicts ok $icpx main.o -L. -lscale
        predicts ok $icpx main.o -Wl,libscale.a
        predicts link-plain-linker g++ main.o -L. -lscale $RUNTIME
        predicts link-missing-flag icpx main.o libscale.a $RUNTIME
        sycl -fPIC -fsycl-link scale.o -o device.o
        predicts ok g++ main.o libscale.a device.o $RUNTIME
        ar rs libscale.a device.o
        predicts link-plain-linker g++ main.o libscale.a $RUNTIME
        predicts ok g++ main.o -Wl,--whole-archive libscale.a -Wl,--no-whole-archive $RUNTIME
        scale -fsycl-device-obj=spirv
        predicts tgtsym-missing $icpx main.o libscale.a
        predicts ok $icpx main.o scale.o
        scale --offload-new-driver
        predicts ok $icpx --offload-new-driver main.o scale.o
        predicts link-wrong-driver $icpx main.o scale.o
        predicts link-archive-skipped $icpx --offload-new-driver main.o libscale.a
        predicts ok $icpx --offload-new-driver main.o -Wl,--whole-archive libscale.a -Wl,--no-whole-archive

        clang-22 $OMP -fPIC -c $SRC/omp_lib.c; ar rcs libomp_lib.a omp_lib.o; gcc -c $SRC/omp_main.c
        for linker in bfd gold lld; do
            predicts ok clang-22 -fuse-ld=$linker $OMP omp_main.o omp_lib.o $OMP_RUNTIME
            predicts link-plain-linker g++ -B$LLVM/bin -fuse-ld=$linker -s omp_main.o libomp_lib.a $OMP_RUNTIME
        done
        predicts link-archive-skipped clang-22 $OMP omp_main.o libomp_lib.a $OMP_RUNTIME
        finds entry-missing app --against libomp_lib.a; says "libomp_lib.a(omp_lib.o)"
        predicts ok clang-22 $OMP omp_main.o -Wl,--whole-archive libomp_lib.a -Wl,--no-whole-archive $OMP_RUNTIME
        predicts ok clang-22 $OMP $SRC/omp_main.c libomp_lib.a $OMP_RUNTIME
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn free_function_kernels_are_seen_by_either_signal() {
    run(r#"
        compile free.o -DPART=5 $SRC/features.cpp
        sycl_link $T/sycl/main.o free.o -o good
        plain_link $T/sycl/main.o free.o -o lost
        for step in true "objcopy -R .tgtsym"; do
            $step good; $step lost
            equal "$(agrees good) $(agrees lost)" "runs fails"
        done
        finds kernel-missing lost; says __sycl_kernel_free_function
        fatbundle repair lost --from good -o lost; prints sum=14850 ./lost
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn the_windows_runtime_lists_what_we_say() {
    run(r#"
        with_windows_runtime
        cp $T/sycl/{good,lost}.exe .
        prints "1 kernels" wine good.exe; passes good.exe --against $T/sycl/fill.lib
        prints "0 kernels" wine lost.exe; finds kernel-missing lost.exe --against $T/sycl/fill.lib
        says "fill.lib(fill.obj)"
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn microsofts_kind_of_linker_drops_gfx_code() {
    run(r#"
        fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o x.obj
        fatbundle lib /out:x.lib x.obj
        lld-link-22 /dll /noentry /nodefaultlib /export:triple x.lib /out:app.dll
        finds gfx-missing app.dll --against x.obj
        finds gfx-missing app.dll --against x.lib; says "x.lib(x.obj)" xilink add_one
        llvm-objcopy-22 --add-section ".gfx bin=$T/images/add_one.isa" app.dll finished.dll
        passes finished.dll --against x.obj --require-target gfx
        prints add_one fatbundle list --kernels finished.dll
    "#);
}
