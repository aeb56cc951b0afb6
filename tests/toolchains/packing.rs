//! What we pack, the real tools read, link and run; and the other way round.

use crate::run;

#[test]
#[ignore = "needs the toolchains"]
fn a_repacked_sycl_object_runs_from_a_library() {
    run(r#"
        for form in "" -fsycl-device-obj=spirv; do
            scale $form
            rm -rf parts libx.a; fatbundle extract scale.o --host -o parts
            equal "$(targets parts/host-scale.o)" ""
            fatbundle pack --manifest parts/manifest.json -o again.o
            fatbundle pack parts/host-scale.o --image "sycl-spir64-unknown-unknown=$(echo parts/0-*)" -o packed.o
            for object in again.o packed.o; do
                rm -f libx.a; fatbundle ar rcs libx.a $object
                sycl_link main.o libx.a -o app
                prints sum=14850 ./app
            done
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn a_repacked_openmp_object_runs_on_the_device() {
    run(r#"
        clang-22 $OMP -fPIC -c $SRC/omp_lib.c $SRC/omp_main.c
        fatbundle extract omp_lib.o --host -o parts
        fatbundle pack --manifest parts/manifest.json -o again.o
        fatbundle pack parts/host-omp_lib.o --format offload-binary --image "openmp-x86_64-pc-linux-gnu=$(echo parts/0-*)" -o packed.o
        for object in again.o packed.o; do
            rm -f libx.a; fatbundle ar rcs libx.a $object
            clang-22 $OMP omp_main.o libx.a $OMP_RUNTIME -o app
            prints "sum=5050 ran_on=device" ./app
        done
        fatbundle extract $T/openmp/omp_linked.o --host -o linked
        fatbundle pack --manifest linked -o relinked.o
        gcc -c $SRC/omp_main.c; gcc omp_main.o relinked.o $OMP_RUNTIME -o app
        prints ran_on=device ./app
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn every_bundler_reads_ours_and_we_read_theirs() {
    run(r#"
        image=$T/images/add.spv
        for host in x86_64.o i386.o ppc32.o s390x.o x86_64.obj bigobj.obj; do
            for case in $LLVM/bin=hip-amdgcn-amd-amdhsa--gfx90a $LLVM19/bin=hip-amdgcn-amd-amdhsa--gfx90a \
                        $LLVM/bin=openmp-x86_64-pc-linux-gnu $INTEL=sycl-spir64-unknown-unknown; do
                bundler=${case%=*}/clang-offload-bundler id=${case#*=}
                fatbundle pack $T/host/$host --image $id=$image -o ours
                own=$(fatbundle clang-offload-bundler -list -type=o -input=ours | grep ^host- | sed 's/-$//')
                $bundler -unbundle -type=o -targets=$own,$id -input=ours -output=host -output=image
                cmp image $image
                prints triple llvm-nm-22 host
                $bundler -type=o -targets=$own,$id -input=$T/host/$host -input=$image -output=theirs
                equal "$(digests theirs)" "$(file_digests $image)"
            done
        done
        for version in 1 2 3; do
            fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=$LLVM/bin/llvm-tblgen --compress --compress-version $version -o packed
            for tools in $LLVM/bin $INTEL $([ $version = 3 ] || echo $LLVM19/bin); do
                $tools/clang-offload-bundler -unbundle -type=bc -targets=hip-amdgcn-amd-amdhsa--gfx90a -input=packed -output=image
                cmp image $LLVM/bin/llvm-tblgen
            done
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn linkers_take_our_objects_with_groups_and_debug_data() {
    run(r#"
        cat > user.cpp <<'END'
template <int N> __attribute__((noinline)) int times(int x) { return N * x; }
int (*pointer)(int) = times<2>;
extern "C" int entry() { return pointer(3) + times<4>(9) - 42; }
int main() { return entry(); }
END
        image="--image sycl-spir64-unknown-unknown=$T/images/add.spv"
        clang++-22 -g -O1 -faddrsig -ffunction-sections -c user.cpp
        fatbundle pack user.o $image -o fat.o; fatbundle extract fat.o --host -o elf
        for object in fat.o elf/host-fat.o; do
            for linker in bfd gold "lld -Wl,--icf=safe,--fatal-warnings"; do g++ -B$LLVM/bin -fuse-ld=$linker $object -o app; ./app; done
            llvm-dwarfdump-22 --verify --quiet $object
        done
        clang++-22 $WINDOWS -g -gcodeview -O1 -c user.cpp -o user.obj
        fatbundle pack user.obj $image -o fat.obj; fatbundle extract fat.obj --host -o coff
        with_windows_runtime
        for object in fat.obj coff/host-fat.obj; do
            lld-link-22 /wx /debug /entry:entry /subsystem:console /nodefaultlib $object /out:app.exe
            wine app.exe
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn packing_crosses_into_extended_numbering_and_bigobj() {
    run(r#"
        images="--image sycl-spir64-unknown-unknown=$T/images/add.spv --image hip-amdgcn-amd-amdhsa--gfx90a=$T/images/zebin"
        for count in 65274 70000; do
            seq $count | sed 's/.*/.section .text.f&,"ax"\n.globl f&\nf&: mov $&, %eax\nret/' | llvm-mc-22 -filetype=obj -o many.o
            fatbundle pack many.o $images -o fat.o
            echo "int f$count(void); int main(void) { return f$count() != $count; }" | gcc -x c - -x none fat.o -Wl,-z,noexecstack -o app; ./app
            seq $((count + 1)) | sed 's/.*/.section .text$f&,"xr",discard,f&\n.globl f&\nf&: ret/' |
                llvm-mc-22 -triple=x86_64-pc-windows-msvc -filetype=obj -o many.obj
            fatbundle pack many.obj $images -o fat.obj
            equal "$(od -An -tx1 -N4 fat.obj)" " 00 00 ff ff"
            lld-link-22 /entry:f$count /subsystem:console /nodefaultlib fat.obj /out:app.exe
            for object in fat.o fat.obj; do
                fatbundle thin $object --drop spir64 --force -o thin; prints "T f$count" llvm-nm-22 thin
                $INTEL/clang-offload-bundler -unbundle -type=o -targets=sycl-spir64-unknown-unknown -input=$object -output=first
                clang-offload-bundler-22 -unbundle -type=o -targets=hip-amdgcn-amd-amdhsa--gfx90a -input=thin -output=second
                cmp first $T/images/add.spv; cmp second $T/images/zebin
            done
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn gpu_images_of_both_compilers_give_their_kernels() {
    run(r#"
        use_2022
        compile gen.o -DPART=1 -fsycl-targets=spir64_gen $SRC/features.cpp
        for devices in tgllp tgllp,skl; do
            dpcpp -fsycl-targets=spir64_gen -Xs "-device $devices" -r -nostdlib gen.o -o device.o
            prints Unused fatbundle list --kernels device.o
            passes device.o --require-target spir64_gen
        done
        status 0 fatbundle list device.o; says intel-gpu-archive
    "#);
}
