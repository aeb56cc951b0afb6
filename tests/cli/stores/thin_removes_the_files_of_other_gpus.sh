# A store's files go whole, with their data and their records. Those that stay keep their bytes.
. $TESTS/common/stores.sh
rocblas tree gfx90a gfx1100 gfx1101
KEPT="Kernels.so-000-gfx90a.hsaco TensileLibrary_gfx90a.co TensileLibrary_lazy_gfx90a.dat TensileManifest.txt"

status 0 fatbundle thin tree --for gfx90a --strip-debug -o thin
says "$STORE: "
never_says warning
equal "$(files_in thin/$STORE)" "$KEPT"
for file in $KEPT; do cmp tree/$STORE/$file thin/$STORE/$file; done
passes thin --runs-on gfx90a
status 1 fatbundle verify thin --runs-on gfx1100

bytes_in() { find $1 -type f -exec cat {} + | wc -c; }
saving=$(fatbundle size --json --for gfx90a tree | json .total.saving)
equal $saving $(($(bytes_in tree) - $(bytes_in thin)))

wheel=demo-1.0-py3-none-linux_x86_64.whl
mkdir out
make_wheel tree $wheel
fatbundle thin $wheel --for gfx90a -o out/$wheel
passes out/$wheel --runs-on gfx90a
never_says record-
equal "$(targets out/$wheel)" "gfx90a gfx90a"

cp -a tree in-place
(cd in-place && find lib -type f -exec sha256sum {} + > ../sums && mv ../sums SHA256SUMS)
fatbundle thin in-place --for gfx90a -o in-place
equal "$(files_in in-place/$STORE)" "$KEPT"
(cd in-place && sha256sum --quiet -c SHA256SUMS)

fatbundle thin tree --for gfx90a --exclude '*gfx1101*' -o excluded
cmp {tree,excluded}/$STORE/TensileLibrary_gfx1101.co
absent excluded/$STORE/TensileLibrary_gfx1100.co

# A GPU of another maker takes nothing, and a mistyped one is refused.
fatbundle thin tree --for h100 -o other
diff -r tree other
status 2 fatbundle thin tree --for gfx942 -o wrong
absent wrong

# A link may offer one GPU's file to another.
ln -s TensileLibrary_gfx1100.co tree/$STORE/TensileLibrary_gfx1102.co
prints "through a link" fatbundle thin tree --for gfx90a -o linked
cmp {tree,linked}/$STORE/TensileLibrary_gfx1102.co
