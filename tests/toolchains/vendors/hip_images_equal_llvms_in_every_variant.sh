# HIP images are those that LLVM's tools extract, for each driver, compression and host.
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
for driver in --offload-new-driver --no-offload-new-driver; do
    for compress in "" --offload-compress; do
        hip $driver $compress -fPIC -c $SRC/kernel.hip -o k.o
        equal "$(digests k.o)" "$(by_llvm k.o .hip_fatbin)"
        hip $driver $compress $WINDOWS -c $SRC/kernel.hip -o k.obj
        equal "$(digests k.obj)" "$(by_llvm k.obj .hip_fatbin)"
        clang-22 $WINDOWS -c $SRC/hip_runtime_stub.c -o stub.obj
        lld-link-22 /dll /noentry /nodefaultlib k.obj stub.obj /out:k.dll
        equal "$(digests k.dll)" "$(digests k.obj)"

        hip $driver $compress -fgpu-rdc -fPIC -c $SRC/kernel.hip -o rdc.o
        if [ $driver = --no-offload-new-driver ]; then
            equal "$(digests rdc.o)" "$(unbundled rdc.o)"
        else
            rm -f rdc-*
            llvm-offload-binary-22 rdc.o --image=kind=hip
            equal "$(digests rdc.o)" "$(file_digests rdc-*)"
        fi
        gcc -fPIC -c $SRC/hip_runtime_stub.c -o stub.o
        clang-22 $driver $compress -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx90a,gfx1100 -shared \
            rdc.o stub.o -o librdc.so
        equal "$(digests librdc.so)" "$(by_llvm librdc.so .hip_fatbin)"
        passes k.o k.obj k.dll rdc.o librdc.so --require-target gfx90a
    done
done
hip -fPIC -Xarch_host -fsanitize=address -c $SRC/kernel.hip -o sanitized.o
passes sanitized.o --require-target gfx1100
