//! The stand-ins beside their originals, and in their place under the real drivers.

use crate::run;

/// `both ARGUMENTS...` runs `$REAL` and our tool in folders of their own, and compares the statuses. `same` also
/// compares every byte written.
const SIDE_BY_SIDE: &str = r#"
    mkdir inputs; cd inputs
    cp $T/host/x86_64.{o,obj} $T/host/lto.o $T/images/add.spv $SRC/{host.c,add.cl} .; : > empty; cd ..
    HOST=host-x86_64-unknown-linux-gnu GPU=hip-amdgcn-amd-amdhsa--gfx90a
    both() {
        local theirs=0 ours=0
        rm -rf theirs ours; cp -r inputs theirs; cp -r inputs ours
        (cd theirs; $REAL "$@" < add.cl > stdout 2> ../their-errors) || theirs=$?
        (cd ours; fatbundle $(basename $REAL) "$@" < add.cl > stdout 2> ../our-errors) || ours=$?
        [ $theirs = $ours ] || fail "$REAL $*: $theirs, but we give $ours: $(cat their-errors our-errors)"
        last=$ours
    }
    same() { both "$@"; equal "$last $*" "0 $*"; diff -r theirs ours || fail "$REAL $*"; }
    refused() { both "$@"; equal "$last $*" "1 $*"; }
    sections() { llvm-readobj-22 -S --section-data "$1" | grep -E '^ *(Name|Type|0[0-9A-F]+):|SHF_|IMAGE_SCN' | sed 's/ (.*//' | awk '/Name:/ { name = $2 } name !~ /strtab|symtab/'; llvm-nm-22 "$1"; }
"#;

fn with_each_bundler(script: &str) {
    run(&format!(
        "{SIDE_BY_SIDE}
        for pair in llvm22=$LLVM/bin llvm19=$LLVM19/bin intel=$INTEL; do
            export FATBUNDLE_DIALECT=${{pair%=*}}; REAL=${{pair#*=}}/clang-offload-bundler
            {script}
        done"
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn stand_alone_bundles_are_byte_identical() {
    with_each_bundler(
        r#"
        ids=$HOST,$GPU:xnack+,openmp-x86_64-pc-linux-gnu,openmp-nvptx64-nvidia-cuda--sm_70,hip-amdgcn-amd-amdhsa-unknown-gfx906
        for type in i ii cui hipi d ll s bc gch ast o; do
            same -type=$type -targets=$ids -input=host.c -input=add.cl -input=empty -input=/dev/null -input=add.spv -output=out
            cp theirs/out inputs/bundle
            same -type=$type -unbundle -targets=$ids -input=bundle -output=1 -output=2 -output=3 -output=4 -output=5
            both -type=$type -list -input=bundle; equal "$(sort ours/stdout)" "$(sort theirs/stdout)"
            same --type $type --unbundle --targets $GPU:sramecc+:xnack+ --input bundle --output -
            same -type=$type -unbundle -targets=$HOST,$GPU -input=bundle -output=1 -output=2 -allow-missing-bundles
            same -type=$type -unbundle -targets=$HOST,$GPU -input=host.c -output=1 -output=2 -allow-missing-bundles
            refused -type=$type -unbundle -targets=$GPU:xnack- -input=bundle -output=1
        done
        same -type=o -bundle-align=4096 -targets=$HOST,$GPU -inputs=/dev/null,add.spv -outputs=-
        same -type=bc -targets=$GPU,hipv4-amdgcn-amd-amdhsa--gfx906 -input=- -input=add.spv -output=out -verbose=false
        cp theirs/out inputs/bundle
        same -type=bc -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=bundle -output=1
        same -type=bc -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx90a -hip-openmp-compatible -input=bundle -output=1
        refused -type=bc -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx90a -input=bundle -output=1
        echo "-type=ll '-targets=$HOST,$GPU' -input=host.c -input=add.cl" > inputs/arguments; same @arguments -output=out
        "#,
    );
}

#[test]
#[ignore = "needs the toolchains"]
fn compression_follows_the_same_flags_and_variables() {
    with_each_bundler(
        r#"
        compresses_alike() {
            both -type=$type -targets=$HOST,$GPU -input=host.c -input=add.cl -output=out "$@"
            cmp -n 8 theirs/out ours/out
            cp ours/out inputs/by-us; cp theirs/out inputs/by-them
            for bundle in by-us by-them; do same -type=$type -unbundle -targets=$GPU -input=$bundle -output=1; cmp ours/1 inputs/add.cl; done
        }
        for type in bc i; do
            compresses_alike -compress -compression-level=9 -verbose
            OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=1 compresses_alike
            OFFLOAD_BUNDLER_COMPRESS=1 compresses_alike -compress=false
            OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_IGNORE_ENV_VAR=1 compresses_alike
            COMPRESSED_BUNDLE_FORMAT_VERSION=2 compresses_alike -compress
            [ $FATBUNDLE_DIALECT = llvm19 ] || COMPRESSED_BUNDLE_FORMAT_VERSION=3 compresses_alike -compress
        done
        "#,
    );
}

#[test]
#[ignore = "needs the toolchains"]
fn objects_and_archives_are_equivalent() {
    with_each_bundler(
        r#"
        for host in x86_64.obj x86_64.o; do
            both -type=o -targets=$GPU,$HOST,openmp-nvptx64-nvidia-cuda--sm_70 -input=lto.o -input=$host -input=add.cl -output=fat.o
            diff <(sections ours/fat.o | sort) <(sections theirs/fat.o | sort)
            fatbundle diff ours/fat.o theirs/fat.o
            cp theirs/fat.o inputs/first.o; cp ours/fat.o inputs/second.o
            for object in first.o second.o; do
                both -type=o -unbundle -targets=$HOST,$GPU -input=$object -output=host -output=image
                cmp ours/image theirs/image; diff <(sections ours/host) <(sections theirs/host)
                same -type=o -list -input=$object
            done
        done
        both -type=o -targets=$HOST,$GPU -input=x86_64.o -input=add.cl -output=out -###; absent ours/out
        (cd inputs; rm -f lib.a thin.a; ar rcs lib.a first.o x86_64.o host.c second.o; ar rcsT thin.a first.o second.o)
        for library in lib.a thin.a; do
            same -type=a -unbundle -targets=$GPU:xnack+ -input=$library -output=1.a -check-input-archive
            same -type=a -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=$library -output=1.a -allow-missing-bundles
            refused -type=a -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=$library -output=1.a
        done
        "#,
    );
}

#[test]
#[ignore = "needs the toolchains"]
fn wrong_arguments_fail_alike() {
    with_each_bundler(
        r#"
        two="-input=host.c -input=add.cl"
        refused -type=bc -targets=$HOST,$GPU -input=host.c -output=out
        refused -type=bc -targets=$HOST,$GPU $two
        refused -type=bc -targets=$HOST,$GPU -input=host.c -input=missing -output=out
        refused -type=bc -targets=$HOST,$GPU -input=host.c -inputs=add.cl -output=out
        refused -type=bc -targets=$HOST,$HOST $two -output=out
        refused -type=bc -targets=$GPU,$GPU:xnack+ $two -output=out
        refused -type=bc -targets=$GPU,openmp-x86_64-pc-linux-gnu $two -output=out
        refused -type=bc -targets=$HOST,cuda-nvptx64-nvidia-cuda--sm_70 $two -output=out
        refused -type=bc -targets=$HOST,openmp-foo-bar-baz-qux $two -output=out
        refused -type=a -targets=$HOST,$GPU $two -output=out
        refused -type=zip -targets=$HOST,$GPU $two -output=out
        refused -targets=$HOST,$GPU $two -output=out
        refused -type=bc -list -unbundle -input=host.c
        refused -type=bc -list -input=host.c -targets=$GPU
        refused -type=bc -unbundle -targets=$HOST,$GPU -input=host.c -output=out
        refused -type=bc -no-such-option
        "#,
    );
}

#[test]
#[ignore = "needs the toolchains"]
fn intels_additions() {
    run(&format!(
        r#"{SIDE_BY_SIDE}
        REAL=$INTEL/clang-offload-bundler SYCL=sycl-spir64-unknown-unknown
        cp $T/sycl/{{scale.o,scale-spirv.o,libscale.a}} inputs; (cd inputs; ar rcs two.a scale.o x86_64.o scale-spirv.o; mkdir temporary)
        same -type=o -unbundle -targets=$SYCL -input=scale.o -output=device.bc; cp theirs/device.bc inputs
        symbols() {{ llvm-readelf-22 -p .tgtsym $1 2>/dev/null | sed -n 's/^\[.*\] *//p' | sort; }}
        for flag in "" -add-target-symbols-to-bundled-object=false; do
            both -type=o -targets=$SYCL,$HOST -input=device.bc -input=x86_64.o -output=fat.o $flag
            equal "$(symbols ours/fat.o)" "$(symbols theirs/fat.o)"
        done
        same -type=ao -unbundle -targets=$SYCL -input=libscale.a -output=1
        refused -type=ao -unbundle -targets=$SYCL -input=two.a -output=1
        both -type=aoo -unbundle -targets=$SYCL -input=two.a -output=list -base-temp-dir=temporary
        cmp <(cd ours; xargs cat < list) <(cd theirs; xargs cat < list); equal "$(grep -c ^temporary/ ours/list)" 2
        same -type=aoo -unbundle -targets=$SYCL -input=two.a -output=list -excluded-targets=$SYCL
        same -type=aoo -unbundle -targets=sycl-spir64_gen-unknown-unknown -input=two.a -output=list -allow-missing-bundles
        refused -type=aoo -unbundle -targets=sycl-spir64_gen-unknown-unknown -input=two.a -output=list
        for input in "o -input=scale.o" "ao -input=two.a"; do
            same -check-section -targets=$SYCL -type=$input; same -check-section -targets=$HOST -type=$input
            refused -check-section -targets=sycl-fpga_aocr-intel-unknown -type=$input
            both -list -type=$input; equal "$(sort ours/stdout)" "$(sort theirs/stdout)"
        done
        REAL=$INTEL/clang-offload-extract
        same $T/sycl/good; same -q --stem image $T/sycl/good.exe; refused $T/sycl/lost; refused missing
        "#
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn the_packagers() {
    run(&format!(
        r#"{SIDE_BY_SIDE}
        cp inputs/add.cl inputs/a.s; cp inputs/add.cl inputs/a.cubin; cp inputs/lto.o inputs/a.bc; cp $T/openmp/omp_lib.o inputs
        for pair in llvm22=$LLVM/bin/llvm-offload-binary llvm19=$LLVM19/bin/clang-offload-packager intel=$INTEL/clang-offload-packager; do
            export FATBUNDLE_DIALECT=${{pair%=*}}; REAL=${{pair#*=}}
            same -o out --image=file=a.bc,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack-,kind=hip,feature=+a,feature=+b \
                --image=file=x86_64.o,triple=x86_64-pc-linux-gnu,arch=,kind=openmp,compile-opts=-x=y,a-key-of-over-sixteen-bytes=1,k=v \
                -image file=a.s,file=a.cubin,triple=nvptx64-nvidia-cuda,arch=sm_70,kind=cuda --image=file=lto.o,triple=spirv64,kind=openmp
            cp theirs/out inputs/package
            same package --image=file=one,arch=gfx90a:xnack- --image=file=two,kind=openmp,triple=spirv64
            same package --image=kind=cuda --image=kind=hip
            same omp_lib.o --image=kind=openmp
            both package --archive --image=file=out.a,kind=cuda; cmp <(ar p ours/out.a) <(ar p theirs/out.a)
            refused package -o out --image=kind=hip
            refused package --archive --image=kind=hip
            refused -o out --image=file=missing,triple=spirv64
        done
        "#
    ));
}

/// Puts our binary into `tools`, behind scripts that log each call.
const IN_THEIR_PLACE: &str = r#"
    mkdir tools
    for name in clang-offload-bundler clang-offload-packager llvm-offload-binary; do
        printf '#!/bin/sh\necho %s "$@" >> %s/calls\nexec %s %s "$@"\n' $name $PWD "$(command -v fatbundle)" $name > tools/$name
        chmod +x tools/$name
    done
    was_called() { prints "$1" cat calls; rm calls; }
"#;

#[test]
#[ignore = "needs the toolchains"]
fn icpx_builds_a_running_program_with_our_tools() {
    run(&format!(
        r#"{IN_THEIR_PLACE}
        sycl -B tools -O2 -c $SRC/scale.cpp; was_called "clang-offload-bundler -type=o"
        fatbundle xiar rcs libscale.a scale.o
        sycl_link -B tools $T/sycl/main.o libscale.a -o app; was_called -type=aoo; prints sum=14850 ./app
        sycl_link -B tools $T/sycl/main.o scale.o -o app; was_called -unbundle; prints sum=14850 ./app; passes app
        sycl_link $T/sycl/main.o libscale.a -o app; prints sum=14850 ./app
        sycl -B tools --offload-new-driver -O2 -c $SRC/scale.cpp; was_called clang-offload-packager
        sycl_link --offload-new-driver $T/sycl/main.o scale.o -o app; prints sum=14850 ./app
        use_2022; features
        dpcpp -B tools app.o libfeatures.a -o app; was_called -type=a; prints "$ANSWER" ./app
        "#
    ));
}

#[test]
#[ignore = "needs the toolchains"]
fn clang_builds_openmp_and_hip_with_our_tools() {
    run(&format!(
        r#"{IN_THEIR_PLACE}
        cp $LLVM/bin/clang-linker-wrapper tools/; export PATH=$PATH:$LLVM/bin LD_LIBRARY_PATH=$LLVM/lib
        clang-22 -B tools $OMP -c $SRC/omp_lib.c $SRC/omp_main.c; was_called llvm-offload-binary
        fatbundle xiar rcs libsum.a omp_lib.o
        clang-22 $OMP omp_main.o libsum.a $OMP_RUNTIME -o app; prints ran_on=device ./app
        gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
        for driver in --offload-new-driver --no-offload-new-driver; do for rdc in "" -fgpu-rdc; do for compress in "" --offload-compress; do
            for side in theirs ours; do
                flags="$driver $rdc $compress $([ $side = theirs ] || echo -B tools)"
                hip $flags -cuid=fixed -fPIC -c $SRC/kernel.hip -o kernel.o
                clang-22 $flags ${{rdc:+--hip-link}} -nogpulib -no-hip-rt --offload-arch=gfx90a,gfx1100 -shared kernel.o stub.o -o $side.so
            done
            was_called clang-offload-bundler
            fatbundle diff theirs.so ours.so; prints kernel_a fatbundle list --kernels ours.so
            [ -z "$compress" ] || says compressed
        done; done; done
        "#
    ));
}
