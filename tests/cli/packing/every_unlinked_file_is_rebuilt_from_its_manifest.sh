# `extract --host` leaves the host's symbols and no device code, and `pack --manifest` puts the file together again.

# The sections with device code that are not empty, and the global symbols, as binutils sees them.
device_sections() {
    objdump -h "$1" | awk '$2 ~ /CLANG_OFFLOAD_BUNDLE|_fatbin|nv_relfatbin|^.llvm.offloading|^.micobj/ && $3 !~ /^0+$/'
}
symbols() { nm -g "$1" 2> /dev/null | sort; }

# is_host_of ORIGINAL HOST
is_host_of() {
    # A registration object is all device code, and is made anew.
    if [[ $2 == parts/host-device* ]]; then
        absent $2
        return
    fi
    left=$(device_sections $2)
    equal "$2 of $1: $left" "$2 of $1: "
    prints "no device code" fatbundle list $2
    equal "$(symbols $2)" "$(symbols $1)"
}

for file in sycl/scale.o sycl/fill.obj hip/kernel.o cuda/cuda.o cuda/cuda-rdc.o openmp/omp_lib.o mic/fat.o; do
    [ -n "$(device_sections $T/$file)" ] || fail "the device code of $file is not seen"
done

ar rcs mixed.a $T/sycl/{scale,device}.o $T/hip/kernel.o $T/mic/fat.o $T/cuda/cuda.o $SRC/host.c
for file in mixed.a $T/sycl/{*.o,*.obj,*.a,*.lib} $T/hip/{*.o,*.obj,*.hipfb} $T/openmp/*.o $T/cuda/* $T/containers/* \
    $T/mic/{fat,merged}.o; do
    rm -rf parts again
    fatbundle extract $file --host -o parts > /dev/null
    case $file in
        *.o | *.obj) is_host_of $file parts/host-${file##*/} ;;
        *.a | *.lib)
            members=$(ar t $file | grep -E '[.](o|obj)$')
            for member in $members; do
                ar p $file $member > original
                is_host_of original parts/host-$member
            done
            ;;
    esac
    fatbundle pack --manifest parts/manifest.json -o again
    fatbundle diff $file again > /dev/null
    if [[ $file == */main.o ]]; then
        is_empty targets again
    else
        equal "$(targets again)" "$(targets $file)"
        equal "$(digests again)" "$(digests $file)"
    fi
    case $file in
        *.o | *.a) equal "$(nm -gs again 2> /dev/null)" "$(nm -gs $file 2> /dev/null)" ;;
    esac
    case $file in
        */plain.* | *.offload | */text.bundle) cmp $file again ;;
    esac
done
