# A library holds the device code of another, and its host code needs nothing of that. The link still sees `ar r`.
. "$TESTS/common/finishing.sh"
part kernel.o 2
ar rcs libuser.a kernel.o
echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' | g++ -fPIC -c -x c++ - -o main.o
linkers=(bfd gold lld mold)

# link LINKER ARGUMENT...
link() { g++ -B"$LLVM/bin" "-fuse-ld=$1" -Wl,--gc-sections main.o "${@:2}" $RUNTIME -o app; }

# stops_after_change FOLDER NEW-OBJECT: both link in any order and the first alone, until the member is replaced.
stops_after_change() {
    for linker in "${linkers[@]}"; do
        for libraries in "$1/libuser.a $1/libcore.a" "$1/libcore.a $1/libuser.a" "$1/libuser.a"; do
            link $linker $libraries
            ./app
            passes app
        done
        link $linker -Wl,--whole-archive "$1/libuser.a" "$1/libcore.a" -Wl,--no-whole-archive
        ./app
        passes app
    done
    passes --link -- g++ main.o "$1/libuser.a" "$1/libcore.a"
    passes --link -- g++ main.o -Wl,--whole-archive "$1/libuser.a" "$1/libcore.a" -Wl,--no-whole-archive

    cp "$2" core.o
    ar rs "$1/libcore.a" core.o
    for linker in "${linkers[@]}"; do
        crashes link $linker "$1/libuser.a" "$1/libcore.a"
        says core.o
    done
    status 1 fatbundle verify --link -- g++ main.o "$1/libuser.a" "$1/libcore.a"
}

# The function has a variable in part 1, so both libraries share one device link. In part 4 it is only copied.
RUNTIME=$CUDA_RUNTIME
for number in 1 4; do
    part core.o $number
    part new.o $number -DFACTOR=4
    rm -f libcore.a
    ar rcs libcore.a core.o
    fatbundle repair libuser.a libcore.a -o together$number
    stops_after_change together$number new.o
    status 2 fatbundle repair together$number/libcore.a --in-place
    says "name libuser.a too"
    fatbundle repair together$number --in-place
    link bfd together$number/lib{user,core}.a
    prints "libcore.a: nothing to repair" fatbundle repair together$number/* --in-place
done

# A library that `--with` names is watched too, if it is finished.
mkdir apart
fatbundle repair libcore.a -o apart
fatbundle repair libuser.a --with apart/libcore.a -o apart
stops_after_change apart new.o

# HIP's library of device functions has no finished object, and gets a member that only watches.
hip_parts -fPIC
for factor in 3 4; do
    echo "__attribute__((device)) int triple(int x) { return $factor * x; }" > core.hip
    hip -fgpu-rdc -fPIC -c core.hip -o core$factor.o
done
cp core3.o core.o
rm libuser.a libcore.a
ar rcs libuser.a a.o
ar rcs libcore.a core.o
fatbundle repair libuser.a libcore.a --compiler "clang-22 -nogpulib" -o hip
shared() { gcc -B"$LLVM/bin" "-fuse-ld=$1" -shared -Wl,-u,kernel_a "${@:2}" -o libboth.so; }
for linker in "${linkers[@]}"; do
    shared $linker hip/libuser.a hip/libcore.a
    shared $linker hip/libuser.a
    status 0 nm -Du libboth.so
    never_says fatbundle
done
cp core4.o core.o
ar rs hip/libcore.a core.o
for linker in "${linkers[@]}"; do
    crashes shared $linker hip/libuser.a hip/libcore.a
    says repair_again_together core.o
done
status 2 fatbundle repair hip/libcore.a --compiler "clang-22 -nogpulib" --in-place
says "name libuser.a too"
fatbundle repair hip --compiler "clang-22 -nogpulib" --in-place
shared bfd -Wl,--whole-archive hip/libuser.a hip/libcore.a -Wl,--no-whole-archive
equal "$(ar t hip/libcore.a | xargs)" "core.o watch.core.o"
