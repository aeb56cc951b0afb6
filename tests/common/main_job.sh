# `does_the_main_job COMMAND...` checks that this build of fatbundle takes a library apart and rebuilds it.
does_the_main_job() {
    rm -rf parts
    "$@" extract libscale.a --host -o parts
    "$@" pack --manifest parts/manifest.json -o again.a
    prints ScaleKernel "$@" list --kernels again.a
}
cp $T/sycl/libscale.a .
