# Repaired libraries link together, bring only the kernels needed, and can be repaired again.
features
scale
fatbundle repair libfeatures.a -o libfeatures.a
fatbundle repair libscale.a -o libscale.a
echo 'int scale_sum(int, int), call_across(int); int main() { return scale_sum(100, 3) + call_across(1) != 14852; }' \
    > both.cpp
plain_link both.cpp libfeatures.a libscale.a -o both
./both
prints Across fatbundle list --kernels both
never_says Unused
plain_link both.cpp -Wl,--whole-archive libfeatures.a libscale.a -Wl,--no-whole-archive -o both
./both
plain_link -shared -Wl,-u,_Z9scale_sumii libscale.a -o libshared.so
g++ main.o ./libshared.so -Wl,-rpath,$DPCPP/lib -o app
prints sum=14850 ./app
compile caller.o -DPART=4 $SRC/features.cpp
sycl_link caller.o libfeatures.a -o caller
./caller

mkdir edited
sed 's/2 \* x/3 * x/' $SRC/features.cpp > edited.cpp
sycl -O2 -fPIC -DPART=2 -c edited.cpp -o edited/part2.o
ar rs libfeatures.a edited/part2.o
finds registration-stale libfeatures.a
fatbundle repair libfeatures.a -o libfeatures.a
plain_link app.o libfeatures.a -o app
prints "11 22 33 66" ./app

ar rcs liblonely.a part3.o
status 2 fatbundle repair liblonely.a -o never.a
says "twice(int)"
absent never.a
compile other.o -DPART=1 -DANOTHER_COMPILE $SRC/features.cpp
sycl_link app.o other.o part2.o part3.o -o other
plain_link app.o part?.o -o lost
status 2 fatbundle repair lost --from other -o never
says "another compile" factor
