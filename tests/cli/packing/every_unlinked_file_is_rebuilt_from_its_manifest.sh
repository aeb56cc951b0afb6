# `extract --host` leaves the host's symbols and no device code, and `pack --manifest` puts the file together again.
ar rcs mixed.a $T/sycl/{scale,device}.o $T/hip/kernel.o $T/mic/fat.o $T/cuda/cuda.o $SRC/host.c
for file in mixed.a $T/sycl/{*.o,*.obj,*.a,*.lib} $T/hip/{*.o,*.obj,*.hipfb} $T/openmp/*.o $T/cuda/* $T/containers/* \
    $T/mic/{fat,merged}.o; do
    rm -rf parts
    fatbundle extract $file --host -o parts > /dev/null
    for host in parts/host-*.o parts/host-*.obj; do
        [ ! -e $host ] || equal "$file $(targets $host)" "$file "
    done
    fatbundle pack --manifest parts/manifest.json -o again
    fatbundle diff $file again > /dev/null
    equal "$(targets again)" "$(targets $file)"
    case $file in
        *.o | *.a) diff <(nm -gs $file 2> /dev/null) <(nm -gs again 2> /dev/null) ;;
    esac
    case $file in
        */plain.* | *.offload | */text.bundle) cmp $file again ;;
    esac
done
