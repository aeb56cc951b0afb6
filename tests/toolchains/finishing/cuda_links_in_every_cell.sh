# A program of a finished CUDA library holds the cubins that nvcc's own link gives. A stale link is replaced.
. "$TESTS/common/finishing.sh"
part helper.o 1
part k.o 2
echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' | g++ -x c++ -c - -o main.o
dlink() { "$CUDACXX" -dlink -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 "$@"; }
machine_code() { cuobjdump -sass app | grep "/\*" | sort | cksum; }
holds() {
    g++ main.o "$@" $CUDA_RUNTIME -o app
    ./app
    equal "$(machine_code)" "$theirs"
}
dlink helper.o k.o -o device.o
theirs=$(g++ main.o helper.o k.o device.o $CUDA_RUNTIME -o app && machine_code)
ar rcs libk.a helper.o k.o
crashes g++ main.o libk.a $CUDA_RUNTIME -o app
finished libk.a
holds libk.a
links() {
    g++ main.o "$@" $CUDA_RUNTIME -o app
    ./app
    passes app --require-target sm_80 --require-target sm_90
}
each_cell libk.a links

ar rcs vendors.a helper.o k.o device.o
prints "nothing to repair" fatbundle repair vendors.a -o vendors.a
part helper.o 1 -DFACTOR=7
dlink helper.o k.o -o device.o
theirs=$(g++ main.o helper.o k.o device.o $CUDA_RUNTIME -o app && machine_code)
for library in libk.a vendors.a; do
    ar rs $library helper.o
    finished $library
    equal "$(ar t $library | wc -l)" 3
    holds $library
done
ld -r helper.o k.o -o lone.o
finished lone.o
links lone.o
holds lone.o
