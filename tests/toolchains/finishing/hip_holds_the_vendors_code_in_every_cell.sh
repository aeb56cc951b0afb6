# A program of a finished HIP library registers its kernel, and holds the code objects that clang's own link gives.
. "$TESTS/common/finishing.sh"
cat >main.c <<'END'
#include <stdio.h>
extern char kernel_a[];
int __hipRegisterFunction(void *module, void *kernel, char *name) { return printf("%s ", name); }
void __hipRegisterVar(void *module, void *variable, char *name) { printf("%s ", name); }
int main(void) { char *volatile kernel = kernel_a; return !kernel; }
END
gcc -c main.c
gcc -c -D__hipRegisterFunction=unused1 -D__hipRegisterVar=unused2 $SRC/hip_runtime_stub.c -o stub.o
holds() {
    gcc main.o stub.o "$@" -o app
    status 0 ./app
    says kernel_a bias
    equal "$(digests app)" "$theirs"
}
for driver in --offload-new-driver --no-offload-new-driver; do
    hip_parts -fPIC $driver
    clang-22 --hip-link -fgpu-rdc $driver -no-hip-rt --offload-arch=gfx90a,gfx1100 main.o stub.o a.o b.o -o vendors
    theirs=$(digests vendors)
    rm -f ./*.a
    ar rcs libk.a a.o b.o
    finished libk.a
    each_cell libk.a holds

    ar rcs liba.a a.o
    ar rcs libb.a b.o
    status 2 fatbundle repair liba.a -o never
    says "no member defines: triple(int)" --with
    status 2 fatbundle repair liba.a --with libb.a -o never
    says "must exist once" bias
    fatbundle repair liba.a libb.a --in-place
    holds -Wl,-u,bias liba.a libb.a
done
absent never
