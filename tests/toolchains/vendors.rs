//! HIP and CUDA, and changing what a file holds.

use crate::run;

#[test]
#[ignore = "needs the toolchains"]
fn cuda_images_equal_cuobjdumps() {
    run(r#"
        same_as_vendor() {
            rm -rf dump; mkdir dump; (cd dump; cuobjdump -xelf all -xptx all "$1" > /dev/null)
            equal "$(digests "$1")" "$(file_digests dump/*)"
        }
        for mode in none default size speed balance; do
            nvcc -c -Xfatbin=-compress-all --compress-mode=$mode $SRC/kernel.cu -o $mode.o || nvcc -c --compress-mode=$mode $SRC/kernel.cu -o $mode.o
            same_as_vendor $PWD/$mode.o
            fatbundle extract $mode.o --host -o parts-$mode; fatbundle pack --manifest parts-$mode -o again.o
            same_as_vendor $PWD/again.o; fatbundle diff again.o $mode.o
        done
        ar rcs libtwo.a size.o $T/cuda/cuda-rdc.o; same_as_vendor $PWD/libtwo.a
        same_as_vendor $TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10
        nvcc -c -rdc=true -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_90,code=lto_90 $SRC/kernel.cu -o lto.o
        equal "$(targets lto.o | xargs -n1 | sort | xargs)" "compute_90 lto_90 sm_80 sm_90 sm_90a"
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn hip_images_equal_llvms_in_every_variant() {
    run(r#"
        # LLVM's bundler reads the first bundle of a section, once that is a file.
        by_llvm() {
            llvm-objcopy-22 --dump-section "$2=section" "$1" copy
            [ "$(head -c4 section)" != CCOB ] || truncate -s "$(od -An -tu8 -j8 -N8 section | xargs)" section
            unbundled section
        }
        unbundled() {
            rm -f image.*
            for id in $($BUNDLER -list -type=o -input=$1 | grep -v ^host); do
                $BUNDLER -unbundle -type=o -input=$1 -targets=$id -output=image.$id
            done
            file_digests image.*
        }
        library=/usr/lib/x86_64-linux-gnu/librocrand.so.1
        # LLVM 22 refuses ids that end in `:xnack-`.
        BUNDLER=clang-offload-bundler-19
        equal "$(digests $library)" "$(by_llvm $library .hip_fatbin)"
        BUNDLER=clang-offload-bundler-22
        for driver in --offload-new-driver --no-offload-new-driver; do for compress in "" --offload-compress; do
            hip $driver $compress -fPIC -c $SRC/kernel.hip -o k.o
            equal "$(digests k.o)" "$(by_llvm k.o .hip_fatbin)"
            hip $driver $compress $WINDOWS -c $SRC/kernel.hip -o k.obj
            equal "$(digests k.obj)" "$(by_llvm k.obj .hip_fatbin)"
            clang-22 $WINDOWS -c $SRC/hip_runtime_stub.c -o stub.obj
            lld-link-22 /dll /noentry /nodefaultlib k.obj stub.obj /out:k.dll
            equal "$(digests k.dll)" "$(digests k.obj)"

            hip $driver $compress -fgpu-rdc -fPIC -c $SRC/kernel.hip -o rdc.o
            if [ $driver = --no-offload-new-driver ]; then equal "$(digests rdc.o)" "$(unbundled rdc.o)"; else
                rm -f rdc-*; llvm-offload-binary-22 rdc.o --image=kind=hip; equal "$(digests rdc.o)" "$(file_digests rdc-*)"; fi
            gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
            clang-22 $driver $compress -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx90a,gfx1100 -shared rdc.o stub.o -o librdc.so
            equal "$(digests librdc.so)" "$(by_llvm librdc.so .hip_fatbin)"
            passes k.o k.obj k.dll rdc.o librdc.so --require-target gfx90a
        done; done
        hip -fPIC -Xarch_host -fsanitize=address -c $SRC/kernel.hip -o sanitized.o
        passes sanitized.o --require-target gfx1100
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn thinned_hip_and_cuda_objects_link_and_hold_the_kept_targets() {
    run(r#"
        hip -fPIC -Dkernel_a=kernel_b -c $SRC/kernel.hip -o second.o
        ld -r $T/hip/kernel.o second.o -o merged.o
        for object in $T/hip/kernel.o merged.o; do
            fatbundle thin $object --keep gfx90a -o thin.o; smaller thin.o $object
            gcc -shared -fPIC thin.o $SRC/hip_runtime_stub.c -o libthin.so; passes libthin.so
            prints gfx90a llvm-objdump-22 --offloading libthin.so; never_says gfx1100
        done
        fatbundle thin $T/hip/kernel-compressed.o --drop gfx1100 -o thin.o
        llvm-objcopy-22 --dump-section .hip_fatbin=section thin.o copy
        prints gfx90a clang-offload-bundler-22 -list -type=o -input=section; never_says gfx1100
        fatbundle thin $T/hip/kernel-rdc.o --keep gfx90a -o rdc.o
        gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
        clang-22 --no-offload-new-driver -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx90a -shared rdc.o stub.o -o librdc.so
        prints kernel_a fatbundle list --kernels librdc.so
        fatbundle thin $T/hip/kernel.obj --keep gfx90a -o thin.obj
        clang-22 $WINDOWS -c $SRC/hip_runtime_stub.c -o stub.obj; lld-link-22 /dll /noentry /nodefaultlib thin.obj stub.obj /out:thin.dll
        passes thin.dll

        nvcc -c -Dscale=scale2 -Dshift=shift2 -Dcuda_sum=cuda_sum2 $SRC/kernel.cu -o second.o
        ld -r second.o $T/cuda/cuda.o -o merged.o
        for object in $T/cuda/cuda.o merged.o; do
            fatbundle thin $object --keep sm_90 -o thin.o; smaller thin.o $object
            g++ -x c $SRC/cuda_main.c -x none thin.o -L$CUDA/targets/x86_64-linux/lib -lcudart_static -o app; passes app
            prints sm_90.cubin cuobjdump -lelf app; never_says sm_80
            status 0 cuobjdump -lptx app; never_says .ptx
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn a_thinned_sycl_library_still_runs() {
    run(r#"
        scale -fsycl-targets=spir64_x86_64,spir64
        fatbundle thin libscale.a --drop spir64_x86_64 -o libthin.a; smaller libthin.a libscale.a
        sycl_link main.o libthin.a -o app; prints sum=14850 ./app
        fatbundle repair libscale.a -o libready.a
        fatbundle thin libready.a --keep spir64_x86_64 -o libthin.a
        plain_link main.o libthin.a -o app; prints sum=14850 ./app
        equal "$(targets app)" sycl-spir64_x86_64
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn edited_spirv_changes_what_the_program_prints() {
    run(r#"
        scale -fsycl-device-obj=spirv
        fatbundle extract scale.o -o parts
        spirv-dis --raw-id parts/*.spv | sed '/OpDecorate.*NoSignedWrap/d; s/OpIMul/OpIAdd/' | spirv-as --preserve-numeric-ids --target-env spv1.4 -o edited.spv -
        fatbundle replace scale.o --image spir64=edited.spv -o edited.o
        sycl_link main.o edited.o -o app; prints sum=5250 ./app
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn code_inside_host_bitcode_is_listed_as_undecoded() {
    run(r#"
        clang-22 $OMP -flto -c $SRC/omp_lib.c -o lto.o
        prints undecoded fatbundle list lto.o
        prints "undecided[undecoded]" fatbundle verify lto.o
    "#);
}
