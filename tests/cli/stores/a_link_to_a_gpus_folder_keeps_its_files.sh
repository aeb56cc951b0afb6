# Another GPU may load a whole folder through a link. A link above the store offers nothing new.
. $TESTS/common/stores.sh
for gpu in gfx90a gfx1100 gfx1101; do
    mkdir -p tree/$STORE/$gpu
    cp $T/stores/$gpu.hsaco tree/$STORE/$gpu/Kernels.hsaco
    echo $gpu > tree/$STORE/$gpu/Table.dat
done
ln -s gfx1100 tree/$STORE/gfx1102
ln -s lib tree/lib64
tar cf tree.tar -C tree lib lib64

prints "through a link" fatbundle thin tree --for gfx1102,gfx90a -o thin
prints "through a link" fatbundle thin tree.tar --for gfx1102,gfx90a -o thin.tar
mkdir unpacked
tar xf thin.tar -C unpacked
for result in thin unpacked; do
    diff -r {tree,$result}/$STORE/gfx1102/
    absent $result/$STORE/gfx1101/Kernels.hsaco
done
