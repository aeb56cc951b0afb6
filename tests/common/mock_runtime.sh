# A SYCL runtime that prints the size of each image registered with it, `link FILE...` to build ./app against it,
# and libx.a, whose member has kernels.
cat > runtime.c << 'END'
#include <stdio.h>
struct image { short version; char kind, format; char *text[5], *begin, *end, *tables[4]; };
struct descriptor { short version, count; struct image *images; };
void __sycl_register_lib(struct descriptor *d) {
    for (int i = 0; i < d->count; i++)
        printf("%s:%ld ", d->images[i].text[0], d->images[i].end - d->images[i].begin);
}
void __sycl_unregister_lib(struct descriptor *d) { printf("unregistered"); }
END
gcc -shared -fPIC runtime.c -Wl,-soname,libsycl.so.8 -o libsycl.so.8
echo 'int main(void) { return 0; }' | gcc -x c -c - -o main.o
link() {
    gcc main.o "$@" -Wl,--no-as-needed,--unresolved-symbols=ignore-all,-z,lazy,-rpath,$PWD libsycl.so.8 -lstdc++ -o app
}
cp $T/sycl/{good,libscale.a,scale.o} .
fatbundle extract good -o parts
# shellcheck disable=SC2034 # The tests read it.
REGISTERED="spir64:$(cat parts/*.spv | wc -c) unregistered"
# Stands for a member with kernels, without needing the real runtime's functions.
printf '.globl launch\nlaunch: ret\n.section .note.GNU-stack\n' | as -o host.o
fatbundle extract scale.o -o fat
fatbundle pack host.o --image "spir64=$(echo fat/*.bc)" -o member.o
ar rcs libx.a member.o
