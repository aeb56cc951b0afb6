# The corpus is held to a scan that shares no code with us. It counts each form, and fails where one is not listed.
. $TESTS/common/stores.sh
mkdir tree
zstd -q $T/stores/sm_90.cubin -o sm_90.zst
library_of tree/lib.so $T/stores/{sm_80.cubin,gfx90a.hsaco} sm_90.zst $T/cuda/zstd.fatbin
cp $T/stores/demo.metallib tree

scan() { fatbundle list --json tree "$@" | python3 $TESTS/corpus/scan.py tree; }
prints "7 by their signatures" scan
status 1 scan --target 'sm_*'
says "lib.so: 6 images by signature, 4 listed" "demo.metallib: 1 images by signature, 0 listed"
