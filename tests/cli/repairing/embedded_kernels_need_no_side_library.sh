# `--embed` registers the kernels from the file itself, in every kind of ELF file, and takes a side library in.
. "$TESTS/common/mock_runtime.sh"
for kind in -pie -no-pie "-pie -Wl,-z,pack-relative-relocs"; do
    link $kind member.o
    fatbundle repair app --from good --embed -o mended
    absent mended.kernels.so
    passes mended
    prints "nothing to repair" fatbundle repair mended --from good --embed -o again
    cmp mended again
    for tool in true strip; do
        $tool mended
        equal "$(./mended)" "$REGISTERED"
    done
done
fatbundle repair app --from good -o beside
fatbundle repair beside --embed -o whole
rm beside.kernels.so
equal "$(./whole)" "$REGISTERED"
passes whole
status 2 fatbundle repair libx.a --from good --embed -o never
says "for programs and shared libraries"
