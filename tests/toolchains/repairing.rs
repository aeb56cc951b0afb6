//! Each route of `wrap` and `repair` turns a failing program into one that prints the right answer.

use crate::run;

/// Needs `libfeatures.a`, and in `$FLAGS` what its device link takes.
const EVERY_ROUTE: &str = r#"
    answers() { prints "$ANSWER" "$@"; }
    with_every_linker() {
        for linker in bfd gold lld; do
            plain_link -fuse-ld=$linker -Wl,--gc-sections app.o "$@" -o app; answers ./app; passes app
        done
    }
    vendor_link $FLAGS app.o libfeatures.a -o good
    plain_link app.o libfeatures.a -o lost; crashes ./lost

    fatbundle repair libfeatures.a --compiler "$COMPILER $FLAGS" -o linked.a
    with_every_linker linked.a
    vendor_link $FLAGS app.o linked.a -o app; answers ./app
    fatbundle repair linked.a --compiler "$COMPILER $FLAGS" -o twice.a; cmp linked.a twice.a

    PATH=$(dirname "$(command -v fatbundle)") fatbundle repair libfeatures.a --from good -o donated.a
    with_every_linker donated.a

    fatbundle wrap --from good -o wrapped.o; fatbundle diff good wrapped.o
    with_every_linker libfeatures.a wrapped.o

    objcopy -w -R '__CLANG_OFFLOAD_BUNDLE__*' -R .tgtsym libfeatures.a stripped.a
    finds device-code-removed stripped.a
    fatbundle repair stripped.a --from libfeatures.a -o restored.a; fatbundle diff restored.a libfeatures.a
    vendor_link $FLAGS app.o restored.a -o app; answers ./app

    fatbundle extract good -o parts
    for donor in good parts/manifest.json libfeatures.a; do
        rm -rf out moved; mkdir out
        fatbundle repair lost --from $donor --compiler "$COMPILER $FLAGS" -o out/app
        mv out moved; answers moved/app; passes moved/app
    done
    strip moved/*; patchelf --add-needed libdl.so.2 moved/app; answers moved/app
    plain_link -shared part?.o -o libshared.so; fatbundle repair libshared.so --from good -o libshared.so
    plain_link app.o ./libshared.so -o user; answers ./user
"#;

fn every_route(version: &str, flags: &str) {
    run(&format!("use_{version}; FLAGS='{flags}'; features $FLAGS\n{EVERY_ROUTE}"));
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2025() {
    every_route("2025", "");
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2025_split_per_kernel_and_compressed() {
    every_route("2025", "-fsycl-device-code-split=per_kernel --offload-compress");
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2025_ahead_of_time() {
    every_route("2025", "-fsycl-targets=spir64_x86_64");
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2022() {
    every_route("2022", "");
}

#[test]
#[ignore = "needs the toolchains"]
fn dpcpp_2022_split_per_kernel_and_ahead_of_time() {
    // This compiler's own link gets specialization constants wrong ahead of time.
    every_route("2022", "-fsycl-device-code-split=per_kernel -fsycl-targets=spir64_x86_64 -DWITHOUT_CONSTANT");
}

#[test]
#[ignore = "needs the toolchains"]
fn repaired_libraries_coexist_and_stay_separable() {
    run(r#"
        features; scale
        fatbundle repair libfeatures.a -o libfeatures.a; fatbundle repair libscale.a -o libscale.a
        echo 'int scale_sum(int, int), call_across(int); int main() { return scale_sum(100, 3) + call_across(1) != 14852; }' > both.cpp
        plain_link both.cpp libfeatures.a libscale.a -o both; ./both
        prints Across fatbundle list --kernels both; never_says Unused
        plain_link both.cpp -Wl,--whole-archive libfeatures.a libscale.a -Wl,--no-whole-archive -o both; ./both
        plain_link -shared -Wl,-u,_Z9scale_sumii libscale.a -o libshared.so
        g++ main.o ./libshared.so -Wl,-rpath,$DPCPP/lib -o app; prints sum=14850 ./app
        compile caller.o -DPART=4 $SRC/features.cpp
        sycl_link caller.o libfeatures.a -o caller; ./caller

        mkdir edited; sed 's/2 \* x/3 * x/' $SRC/features.cpp > edited.cpp; sycl -O2 -fPIC -DPART=2 -c edited.cpp -o edited/part2.o
        ar rs libfeatures.a edited/part2.o; finds registration-stale libfeatures.a
        fatbundle repair libfeatures.a -o libfeatures.a; plain_link app.o libfeatures.a -o app; prints "11 22 33 66" ./app

        ar rcs liblonely.a part3.o
        status 2 fatbundle repair liblonely.a -o never.a; says "twice(int)"; absent never.a
        compile other.o -DPART=1 -DANOTHER_COMPILE $SRC/features.cpp
        sycl_link app.o other.o part2.o part3.o -o other; plain_link app.o part?.o -o lost
        status 2 fatbundle repair lost --from other -o never; says "another compile" factor
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn the_other_forms_of_sycl_libraries() {
    run(r#"
        scale --offload-new-driver
        fatbundle repair libscale.a -o new.a
        plain_link main.o new.a -o app; prints sum=14850 ./app

        scale -fsycl-device-obj=spirv
        PATH=$(dirname "$(command -v fatbundle)") fatbundle repair libscale.a -o listed.a
        sycl_link main.o listed.a -o app; prints sum=14850 ./app

        scale
        sycl -fPIC -fsycl-link scale.o -o device.o; ar rs libscale.a device.o
        fatbundle repair libscale.a --compiler false -o reachable.a
        plain_link main.o reachable.a -o app; prints sum=14850 ./app

        fatbundle extract device.o -o parts
        status 0 fatbundle wrap --image "spir64=$(echo parts/*.spv)" -o bare.o; says "without properties"
        plain_link main.o scale.o bare.o -o app; prints sum=14850 ./app
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn a_repaired_linked_file_survives_other_tools() {
    run(r#"
        scale
        for linker in bfd gold lld "bfd -no-pie" "lld -no-pie" "bfd -Wl,-z,pack-relative-relocs,-z,now"; do
            plain_link -fuse-ld=$linker main.o libscale.a -o lost
            plain_link -fuse-ld=${linker%% *} -shared scale.o -o libshared.so
            g++ main.o -L. -lshared -Wl,-rpath,'$ORIGIN':$DPCPP/lib -o user
            fatbundle repair libshared.so --from $T/sycl/good -o libshared.so
            for tool in true strip llvm-strip-22 "patchelf --set-rpath $DPCPP/lib:/nowhere/in/particular" "patchelf --add-needed libm.so.6"; do
                fatbundle repair lost --from $T/sycl/good -o app
                cp libshared.so kept.so
                for file in app app.kernels.so libshared.so; do status 0 $tool $file; equal "$linker $tool $file $said" "$linker $tool $file "; done
                prints sum=14850 ./app; prints sum=14850 ./user; passes app libshared.so
                mv kept.so libshared.so
            done
        done
        g++ main.o -L. -lshared -Wl,-rpath,'$ORIGIN':$DPCPP/lib -o user; prints sum=14850 ./user
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn an_openmp_library_runs_on_the_device_after_a_plain_link() {
    run(r#"
        printf '#pragma omp declare target\nint helper(int x) { return x + 1; }\n#pragma omp end declare target\n' > helper.c
        user() { printf '#pragma omp declare target\nint helper(int);\n#pragma omp end declare target\nint %s(void) { int r;\n#pragma omp target map(from: r)\nr = helper(-1);\nreturn r; }\n' $1; }
        user calls_helper > calls.c; user main > own_kernel.c
        { sed s/lib_sum/unused_sum/ $SRC/omp_lib.c; echo 'void nowhere(void); void unused(void) { nowhere(); }'; } > unused.c
        clang-22 $OMP -fPIC -c $SRC/omp_lib.c helper.c calls.c unused.c; gcc -c $SRC/omp_main.c
        ar rcs libfat.a omp_lib.o helper.o calls.o unused.o
        g++ omp_main.o libfat.a $OMP_RUNTIME -o app; crashes ./app
        fatbundle repair libfat.a -o libfixed.a; passes libfixed.a
        echo 'int calls_helper(void); int main(void) { return calls_helper(); }' | gcc -x c -c - -o second.o
        export OMP_TARGET_OFFLOAD=mandatory
        for linker in bfd gold lld; do
            g++ -B$LLVM/bin -fuse-ld=$linker -Wl,--gc-sections omp_main.o libfixed.a $OMP_RUNTIME -o app
            prints ran_on=device ./app; passes app --against libfixed.a
            g++ -B$LLVM/bin -fuse-ld=$linker second.o libfixed.a $OMP_RUNTIME -o app; ./app
        done
        clang-22 $OMP $SRC/omp_main.c libfixed.a $OMP_RUNTIME -o app; prints ran_on=device ./app
        clang-22 $OMP own_kernel.c libfixed.a $OMP_RUNTIME -o app; ./app
        fatbundle repair libfixed.a -o twice.a; cmp libfixed.a twice.a
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn the_windows_runtime_lists_the_kernels_of_repaired_files() {
    run(r#"
        with_windows_runtime
        cp $T/sycl/{fill.lib,fill.obj,good.exe,lost.exe} .
        fill=$(llvm-nm-22 -gj --defined-only fill.obj | grep '^?fill')
        lists_it() { prints "1 kernels" wine "$1"; says Fill; }
        echo 'int main(void); __declspec(dllexport) int mark(void) { return 0; }' > mark.c
        { cat $SRC/kernel_ids.c; echo 'int mark(void); int (*keep)(void) = mark;'; } > user.c

        fatbundle repair fill.lib --compiler "icpx -fno-sycl-device-lib=all -fno-sycl-instrument-device-code" -o linked.lib
        fatbundle repair fill.lib --from good.exe -o donated.lib
        for library in linked.lib donated.lib; do
            mingw $SRC/kernel_ids.c -Wl,-u,"$fill" $library $SYCL_LIB -o app.exe; lists_it app.exe
            lld-link-22 /dll /noentry /nodefaultlib "/include:$fill" $library $SYCL_LIB /out:lld.dll; passes lld.dll
        done
        fatbundle wrap --from good.exe -o wrapped.obj
        mingw $SRC/kernel_ids.c fill.obj wrapped.obj $SYCL_LIB -o app.exe; lists_it app.exe

        mingw -g $SRC/kernel_ids.c fill.obj -Wl,--build-id -o debug.exe
        for program in lost.exe debug.exe; do
            fatbundle repair $program --from good.exe -o mended.exe; lists_it mended.exe; passes mended.exe
            llvm-readobj-22 --all mended.exe mended.exe.kernels.dll > /dev/null
            x86_64-w64-mingw32-strip mended.exe; lists_it mended.exe
        done
        mingw -shared mark.c fill.obj -o mark.dll; mingw user.c mark.dll -o user.exe
        prints "0 kernels" wine user.exe
        fatbundle repair mark.dll --from good.exe -o mark.dll; lists_it user.exe

        # With enough sections the headers are full, and must grow.
        for count in 1 2 3 4 5 6; do
            seq $count | sed 's/.*/__attribute__((section(".s&"))) int v& = 1;/' > sections.c
            mingw -s $SRC/kernel_ids.c sections.c fill.obj -o full.exe
            fatbundle repair full.exe --from good.exe -o full.exe; lists_it full.exe
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn what_users_stored_with_the_first_release_still_runs() {
    run(r#"
        stored=$T/stored/schema-1
        LD_LIBRARY_PATH=$DPCPP/lib prints sum=14850 $stored/app
        fatbundle pack --manifest $stored/parts -o again.a
        gcc -c $SRC/omp_main.c; with_windows_runtime
        for library in $stored/repaired.a again.a; do
            llvm-ar-22 x $library omp_linked.o
            gcc omp_main.o omp_linked.o $OMP_RUNTIME -o app; prints "sum=5050 ran_on=device" ./app
            mingw $SRC/kernel_ids.c -Wl,-u,'?fill@@YAXPEAH@Z' $library $SYCL_LIB -o app.exe; prints "1 kernels" wine app.exe
        done
    "#);
}
