//! The stand-ins, on the input that their originals mishandle.

use crate::common::run;

const NAMES: &str = r#"
    fatbundle links tools; bundler=tools/clang-offload-bundler
    HOST=host-x86_64-unknown-linux-gnu GPU=hip-amdgcn-amd-amdhsa--gfx90a
"#;

#[test]
fn they_write_what_llvm_22_wrote() {
    run(&format!(
        r#"{NAMES}
        ids=-targets=$HOST-,$GPU,openmp-spirv64-unknown-unknown-
        $bundler -type=bc $ids -inputs=$SRC/host.c,$SRC/add.cl,$T/images/add.spv -output=- | cmp - $T/containers/plain.bundle
        $bundler -type=i $ids -inputs=$SRC/host.c,$SRC/add.cl,$SRC/kernel.hip -output=- | cmp - $T/containers/text.bundle
        tools/llvm-offload-binary -o - --image=file=$T/images/add.spv,triple=spirv64-intel,kind=openmp \
            --image=file=$T/host/lto.o,triple=amdgcn-amd-amdhsa,arch=gfx90a,kind=hip | cmp - $T/containers/two.offload
        tools/clang-offload-extract $T/sycl/good; equal "$(file_digests target.bin.0)" "$(digests $T/sycl/good)"
        "#
    ));
}

#[test]
fn they_do_not_share_their_originals_faults() {
    run(&format!(
        r#"{NAMES}
        head -c 200 $T/containers/plain.bundle > cut; status 1 $bundler -type=bc -list -input=cut; says offset
        head -c 900 $T/sycl/scale.o > cut.o; status 1 $bundler -type=o -unbundle -targets=$GPU -input=cut.o -output=out -allow-missing-bundles
        cp $T/containers/v3.bundle wrong; flip wrong 25; status 1 $bundler -type=bc -unbundle -targets=$GPU -input=wrong -output=out; says hash
        status 1 $bundler -type=bc -unbundle -targets=$HOST,$GPU -input=$T/containers/plain.bundle -output=out -output=./out; absent out
        prints gfx90a $bundler -type=o -list -input=$T/hip/libkernels.so
        prints sycl-spir64 $bundler -type=a -list -input=$T/sycl/libscale.a

        cp $T/host/x86_64.o x.o
        for image in $SRC/add.cl $SRC/host.c; do $bundler -type=o -targets=$HOST,$GPU -input=x.o -input=$image -output=x.o; done
        $bundler -type=o -unbundle -targets=$HOST,$GPU -input=x.o -output=x.o -output=image; cmp image $SRC/host.c; prints triple nm x.o

        cat $T/containers/v2.bundle $T/hip/kernel.hipfb > row; $bundler -type=bc -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx1100 -input=row -output=image
        equal "$(file_digests image)" "$(digests $T/hip/kernel.hipfb --target gfx1100)"
        status 1 tools/llvm-offload-binary $T/containers/two.offload --image=file=out,arch=gfx906; says gfx90a
        status 1 tools/llvm-offload-binary -o out --image=file=x.o,triple=t,kind=hpi; absent out
        "#
    ));
}

#[test]
fn the_spelling_of_ids_follows_the_caller() {
    run(&format!(
        r#"{NAMES}
        stored() {{ "$@" -type=bc -targets=$HOST,openmp-nvptx64-nvidia-cuda--sm_70 -inputs=/dev/null,/dev/null -output=out; $bundler -type=bc -list -input=out | xargs; }}
        equal "$(stored $bundler)" "$HOST- openmp-nvptx64-nvidia-cuda-unknown-sm_70"
        ln -s "$(command -v fatbundle)" clang-offload-bundler-19; equal "$(stored ./clang-offload-bundler-19)" "$HOST- openmp-nvptx64-nvidia-cuda--sm_70"
        equal "$(FATBUNDLE_DIALECT=intel stored $bundler)" "$HOST openmp-nvptx64-nvidia-cuda--sm_70"
        cp "$(command -v bash)" icpx; equal "$(stored ./icpx -c '"$@"; exit' - $bundler)" "$HOST openmp-nvptx64-nvidia-cuda--sm_70"
        "#
    ));
}
