# What the tests of finished libraries share.
export CUDACXX=$CUDA/bin/nvcc NVCC_PREPEND_FLAGS="-I$CUDA/targets/x86_64-linux/include"
export CUDA_RUNTIME="-L$CUDA/targets/x86_64-linux/lib -lcudart_static -ldl -lrt -lpthread"

# part OUTPUT NUMBER [FLAGS]...: a part of relocatable.cu, by default for sm_80 and sm_90.
part() {
    local gpus=(-gencode "arch=compute_80,code=sm_80" -gencode "arch=compute_90,code=sm_90")
    [[ $* != *-gencode* ]] || gpus=()
    cached "$1" "$CUDACXX" -rdc=true -c "${gpus[@]}" -DPART="$2" -DNAME=_a "${@:3}" \
        -DSOURCE="$(cksum <"$SRC/relocatable.cu" | cut -d' ' -f1)" "$SRC/relocatable.cu"
}

# finished FILE [OPTIONS]...: repairs it in place, and a second time, which must change nothing.
finished() {
    fatbundle repair "$@" -o "$1"
    prints "nothing to repair" fatbundle repair "$@" -o twice
    cmp "$1" twice
    passes --finished "$1"
}

# each_cell LIBRARY CHECK...: calls `CHECK... LIBRARY LINK-FLAGS...` for each linker, with and without --gc-sections,
# on the library as it is and after each tool that packaging uses.
each_cell() {
    local linker collect form
    cp "$1" plain.a
    cp "$1" gnu.a
    cp "$1" llvm.a
    strip -g gnu.a
    strip --strip-unneeded gnu.a
    objcopy gnu.a
    ranlib gnu.a
    llvm-strip-22 --strip-unneeded llvm.a
    printf 'create merged.a\naddlib llvm.a\naddmod %s\nsave\n' "$T/host/x86_64.o" | ar -M
    for form in plain.a gnu.a merged.a; do
        passes --finished $form
        for linker in bfd gold lld mold; do
            for collect in --no-gc-sections --gc-sections; do
                "${@:2}" $form -B"$LLVM/bin" -fuse-ld=$linker -Wl,$collect
            done
        done
    done
}

# hip_parts FLAGS...: a.o with a kernel, and b.o with the function and variable that it uses.
hip_parts() {
    {
        sed '$d' "$SRC/kernel.hip" | grep -v global
        echo '__attribute__((device)) int triple(int);'
        echo 'extern "C" __attribute__((global)) void kernel_a(int *p) { *p = triple(*p); }'
    } >a.hip
    printf '__attribute__((device)) int %s\n' 'bias = 5;' 'triple(int x) { return 3 * x + bias; }' >b.hip
    hip -fgpu-rdc "$@" -c a.hip -o a.o
    hip -fgpu-rdc "$@" -c b.hip -o b.o
}
