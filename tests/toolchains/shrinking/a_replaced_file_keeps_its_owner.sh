# A replaced file keeps its owner and mode. A new one never gets set-ID bits for another owner. This needs root.
owned() {
    cp $2 $1
    chown 12345:12346 $1
    chmod 6755 $1
}
mkdir folder
owned kernel.o $T/hip/kernel.o
owned folder/libk.so $T/hip/libkernels.so
owned libx.a $T/sycl/libscale.a
fatbundle thin kernel.o --keep gfx90a -o kernel.o
fatbundle thin folder --for gfx90a -o folder
fatbundle repair libx.a --from $T/sycl/good -o new.a
fatbundle ar r libx.a kernel.o
equal "$(stat -c '%a %u %g' kernel.o folder/libk.so libx.a | sort -u)" "6755 12345 12346"
equal "$(stat -c '%a %u' new.a)" "755 0"
