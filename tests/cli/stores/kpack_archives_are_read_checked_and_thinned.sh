# A host's code is found in the archives that it names, and each of those can be read and thinned by itself.
. $TESTS/common/stores.sh
code=("$T"/stores/{gfx90a,gfx1100}.hsaco)
for archive in plain zstd; do
    equal "$(digests $T/stores/$archive.kpack | uniq)" "$(file_digests "${code[@]}")"
    passes $T/stores/$archive.kpack --runs-on gfx90a,gfx1100
    fatbundle extract $T/stores/$archive.kpack --target gfx90a -o $archive
    equal "$(file_digests $archive/*gfx90a* | uniq)" "$(file_digests "${code[0]}")"

    fatbundle thin $T/stores/$archive.kpack --for gfx90a -o $archive.kpack
    smaller $archive.kpack $T/stores/$archive.kpack
    equal "$(digests $archive.kpack)" "$(file_digests "${code[0]}" "${code[0]}")"
done

mkdir -p tree/lib tree/.kpack
cp $T/stores/libdemo.so tree/lib
doubts device-code-external tree
says "demo_@GFXARCH@.kpack, which is not there"

cp $T/stores/demo_*.kpack tree/.kpack
tar cf tree.tar -C tree lib .kpack
for input in tree tree.tar tree/lib/libdemo.so; do
    passes $input --runs-on gfx90a,gfx1100
    finds gpu-unsupported $input --runs-on gfx942
done
prints kernel_a fatbundle kernels tree/lib/libdemo.so

fatbundle thin tree --for gfx1100 -o thin
equal "$(files_in thin)" "demo_gfx1100.kpack libdemo.so"
passes thin --runs-on gfx1100
status 1 fatbundle verify thin/lib/libdemo.so --runs-on gfx90a

# The archives are of another build: they lack the host's module, or one of its kernels.
cp -a tree other
LC_ALL=C sed -i 's/libdemo.so#0/libelse.so#0/' other/.kpack/*
finds store-incomplete other
LC_ALL=C sed -i s/kernel_a/kernel_b/g tree/lib/libdemo.so
finds kernel-not-in-image tree
says kernel_b

head -c 2000 $T/stores/zstd.kpack > cut.kpack
crashes fatbundle verify cut.kpack
says "the kpack archive's table"
