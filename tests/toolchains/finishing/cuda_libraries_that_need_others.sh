# Calls into another library are named, and --with supplies them. Two that share it, or cudadevrt, link together.
. "$TESTS/common/finishing.sh"
part pure.o 4
part stateful.o 1
ar rcs libpure.a pure.o
ar rcs libstateful.a stateful.o
for name in a b; do
    part k_$name.o 2 -DNAME=_$name
    part nested_$name.o 3 -DNAME=_$name
    ar rcs lib$name.a k_$name.o nested_$name.o
done
status 2 fatbundle repair liba.a -o never
says "no member defines: triple(int)" --with "nvlink error"
status 2 fatbundle repair liba.a --with libstateful.a -o never
says "must exist once" bias
absent never
fatbundle repair liba.a libb.a libstateful.a -o shared
finished liba.a --with libpure.a
finished libb.a --with libpure.a
finished libpure.a
echo 'int run_a(int), run_b(int); int main(int count, char **) { return count > 1 && run_a(1) + run_b(1); }' >main.cpp
g++ main.cpp liba.a libb.a $CUDA_RUNTIME -o app
./app
passes app
g++ main.cpp -Wl,--whole-archive liba.a libb.a libpure.a -Wl,--no-whole-archive $CUDA_RUNTIME -o app
whole="-Wl,--whole-archive liba.a libb.a libstateful.a -Wl,--no-whole-archive"
for order in "liba.a libb.a libstateful.a" "libstateful.a libb.a liba.a" "$whole"; do
    (cd shared && g++ ../main.cpp $order $CUDA_RUNTIME -o ../app)
    ./app
    passes app
done
