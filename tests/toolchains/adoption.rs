//! Installing, the Windows build, build systems, and the parts of the manual that need a compiler.

use crate::common::script_of_document;
use crate::run;

/// The fenced block in `docs/build-systems.md` of this language.
fn recipe(language: &str) -> String {
    let text = std::fs::read_to_string(xtask::repository().join("docs/build-systems.md")).unwrap();
    text.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().into()
}

const MAIN_JOB: &str = r#"
    does_the_main_job() {
        rm -rf parts; "$@" extract libscale.a --host -o parts; "$@" pack --manifest parts/manifest.json -o again.a
        prints ScaleKernel "$@" list --kernels again.a
    }
    cp $T/sycl/libscale.a .
"#;

#[test]
#[ignore = "needs the toolchains"]
fn every_way_of_installing_gives_a_working_program() {
    run(&format!(
        r#"{MAIN_JOB}
        mkdir source; (cd $T/..; git ls-files -co --exclude-standard | tar -cT -) | tar -xC source
        git -C source init -q; git -C source add -A; git -C source -c user.name=test -c user.email=test@example.org commit -qm copy
        export CARGO_TARGET_DIR=$CACHE/install
        cargo install -q --debug --locked --path source --root by-path; does_the_main_job by-path/bin/fatbundle
        cargo install -q --debug --locked --git file://$PWD/source --root by-git fatbundle; does_the_main_job by-git/bin/fatbundle

        rm -rf $CARGO_TARGET_DIR/package; (cd source; cargo package -q --workspace --no-verify)
        for crate in $CARGO_TARGET_DIR/package/fatbundle*.crate; do tar -xf $crate; done; rm -rf source
        patches=$(for name in format unbundler bundler; do echo "--config=patch.crates-io.fatbundle-$name.path='$(echo $PWD/fatbundle-$name-*)'"; done)
        cargo install -q --debug $patches --path fatbundle-[0-9]* --root by-package; does_the_main_job by-package/bin/fatbundle
        ls fatbundle-[0-9]*/cmake/Fatbundle.cmake fatbundle-{{format,unbundler,bundler}}-*/LICENSE-MIT
        "#
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn the_windows_program_works_under_wine() {
    run(&format!(
        r#"{MAIN_JOB}
        RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$TOOLCHAINS/rust-src/lib/rustlib/src/rust/library \
            cargo build -q --locked -Zbuild-std --target x86_64-pc-windows-gnu --manifest-path $T/../Cargo.toml --target-dir $CACHE/windows \
            --config 'profile.dev.package."*".opt-level=0'
        cp $CACHE/windows/x86_64-pc-windows-gnu/debug/fatbundle.exe $T/host/x86_64.obj $T/images/add.spv $T/sycl/{{good,lost}}.exe .
        mingw -shared $T/../tests/toolchains/process_prng.c -ladvapi32 -o bcryptprimitives.dll
        with_windows_runtime
        does_the_main_job wine fatbundle.exe

        mkdir sub; wine fatbundle.exe pack x86_64.obj --image spir64=add.spv -o 'sub\fat.obj'
        fatbundle pack x86_64.obj --image spir64=add.spv -o native.obj; cmp sub/fat.obj native.obj
        printf '"sub\\fat.obj"\r\n' > objects.rsp
        wine fatbundle.exe lib /OUT:x.lib @objects.rsp; lld-link-22 /dll /noentry /nodefaultlib /export:triple x.lib /out:x.dll
        for round in 1 2; do wine fatbundle.exe ar rcs x.a @objects.rsp; done; equal "$(ar t x.a)" fat.obj
        prints add_one wine fatbundle.exe list --kernels x.lib x.a
        status 0 wine fatbundle.exe verify good.exe; status 1 wine fatbundle.exe verify lost.exe; says kernel-missing
        wine fatbundle.exe repair lost.exe --from good.exe -o lost.exe; prints "1 kernels" wine lost.exe
        no_temporary_files
        "#
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn the_cmake_module_fails_a_lossy_link_and_finishes_a_library() {
    run(&format!(
        r#"
        cp $SRC/{{scale,main}}.cpp .; cat > CMakeLists.txt <<'END'
{}END
        build() {{ cmake -G "$1" -B "$1" -DCMAKE_CXX_COMPILER=icpx -DCMAKE_MODULE_PATH=$T/../cmake -DCMAKE_EXE_LINKER_FLAGS="-L$DPCPP/lib -Wl,-rpath,$DPCPP/lib"; cmake --build "$1"; }}
        build Ninja; prints sum=14850 Ninja/app
        plain_link $T/sycl/main.o Ninja/libscale.a -o app; prints sum=14850 ./app
        sed -i /fatbundle_finish_library/d CMakeLists.txt; rm -r Ninja
        for generator in Ninja "Unix Makefiles"; do
            crashes build "$generator"; says "error[kernel-missing]" "libscale.a(scale.cpp.o)"
            crashes cmake --build "$generator"; says "error[kernel-missing]"
        done
        "#,
        recipe("cmake")
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn the_recipes_for_make_meson_and_cargo_work() {
    run(&format!(
        r#"
        scale; rm libscale.a; cp $SRC/{{scale,main}}.cpp .; touch *.o
        export LIBRARY_PATH=$DPCPP/lib LD_LIBRARY_PATH=$DPCPP/lib
        cat > Makefile <<'END'
{}END
        make; prints sum=14850 ./app

        cat > meson.build <<'END'
{}END
        CXX=icpx meson setup build; meson test -C build; prints sum=14850 build/app

        mkdir -p crate/src; cp scale.cpp crate; cd crate
        printf '[package]\nname = "app"\nedition = "2024"\n' > Cargo.toml
        cat > build.rs <<'END'
{}END
        echo 'unsafe extern "C" {{ safe fn _Z9scale_sumii(n: i32, k: i32) -> i32; }} fn main() {{ println!("sum={{}}", _Z9scale_sumii(100, 3)); }}' > src/main.rs
        cargo build -q --target-dir target; prints sum=14850 target/debug/app
        "#,
        recipe("make"),
        recipe("meson"),
        recipe("rust")
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn the_commands_in_the_manual_that_need_a_compiler_work() {
    for document in ["README.md", "docs/packaging.md", "docs/repairing.md"] {
        run(&format!(
            "export LIBRARY_PATH=$DPCPP/lib LD_LIBRARY_PATH=$DPCPP/lib\n{}",
            script_of_document(document, " dpcpp")
        ));
    }
}
