# `repair --from` gives hollow kernels their code again, but only from the build that they came from.
. $TESTS/common/hollowing.sh
cp $T/cuda/used.o .
for original in libused.so used.o; do
    fatbundle thin $original --for h100 --used launched.txt -o slim
    status 2 fatbundle repair slim --from $T/cuda/cuda.o -o wrong
    absent wrong
    fatbundle repair slim --from $original -o restored
    equal "$(digests restored)" "$(digests $original)"
    equal "$(answers restored a100,h100)" 'native native'
done

# A library that was changed since keeps that change.
gcc -shared used.o -Wl,-soname,libother.so -o slim.so
fatbundle thin slim.so --for h100 --used launched.txt --strip-debug -o slim.so
fatbundle repair slim.so --from libused.so -o slim.so
equal "$(whole_kernels slim.so)" 'Sine> Twice> add add_one fill<4 fill<8'
prints libother.so readelf -d slim.so

# Each file of a folder becomes its original again.
mkdir whole
cp libused.so whole
gcc -shared $T/cuda/used.o -Wl,-soname,libother.so -o whole/libother.so
fatbundle thin whole --for h100 --used launched.txt -o tree
fatbundle repair tree --from whole -o tree
diff -r whole tree
