# `ar` and `extract` handle more members than the process may open files.
for n in $(seq 300); do
    cp $T/sycl/scale.o m$n.o
done
ar rcs gnu.a m*.o
ulimit -n 48
fatbundle ar rcs ours.a m*.o
cmp ours.a gnu.a
fatbundle ar rcsT thin.a m*.o
prints "wrote 300 images" fatbundle extract thin.a -o parts
