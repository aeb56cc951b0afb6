# rocBLAS cannot work without its store, or on a GPU for which that has no file.
. $TESTS/common/stores.sh
rocblas tree gfx90a
for input in tree tree/lib/librocblas.so.4; do
    passes $input --runs-on gfx90a
    finds store-incomplete $input --runs-on gfx1100
done

# The library's own code says which GPUs it was built for.
cc -shared $T/hip/kernel.o $SRC/hip_runtime_stub.c -fPIC -o tree/lib/librocblas.so.4
finds store-incomplete tree
says "which has none for gfx1100"
equal "$(answers tree/lib/librocblas.so.4 gfx90a,gfx1100)" "native partial"

# Debian has the version in the path.
rocblas debian gfx90a
mkdir debian/lib/rocblas/2.47.0
mv debian/$STORE debian/lib/rocblas/2.47.0
passes debian --runs-on gfx90a

rm -r debian/lib/rocblas
finds store-missing debian
finds store-missing debian/lib/librocblas.so.4
