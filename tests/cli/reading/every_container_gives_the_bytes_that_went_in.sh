# Every container and compression gives back the files that it was made from.
for file in plain v2 v3; do
    fatbundle extract $T/containers/$file.bundle -o $file
    cmp $file/0-* $SRC/add.cl
    cmp $file/1-*.spv $T/images/add.spv
done
equal "$(digests $T/containers/text.bundle)" "$(file_digests $SRC/add.cl $SRC/kernel.hip)"
equal "$(digests $T/containers/two.offload)" "$(file_digests $T/images/add.spv $T/host/lto.o)"
equal "$(digests $T/sycl/device-compressed.o)" "$(digests $T/sycl/good)"
for mode in zstd lz4; do
    equal "$(digests $T/cuda/$mode.fatbin)" "$(digests $T/cuda/plain.fatbin)"
done
equal "$(digests - < $T/sycl/good)" "$(digests <(cat $T/sycl/good))"
