# A runtime that asks AMD's own lookup finds the kept images of a thinned HIP library, and no others.
cat > runtime.c << 'END'
#include "lookup.h"
void *__wrap___hipRegisterFatBinary(const char **wrapper) {
    const char *bundle = wrapper[1], *isas[] = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx1100"};
    size_t size = memcmp(bundle, "CCOB", 4) ? 4096 : ((const unsigned *)bundle)[2];
    for (int i = 0; i < 2; i++)
        if (finds(bundle, size, isas[i])) printf("%s ", isas[i] + 19);
    return wrapper;
}
END
hip -fPIC -g -Dkernel_a=kernel_b -c $SRC/kernel.hip -o second.o
comgr=$TOOLCHAINS/comgr
gcc -shared -fPIC $T/hip/kernel.o second.o runtime.c $SRC/hip_runtime_stub.c -I$comgr/include -L$comgr/lib -lamd_comgr \
    -I$TESTS/toolchains/gpus -Wl,--wrap=__hipRegisterFatBinary,-rpath,$comgr/lib -o original.so
loads() { LD_PRELOAD=$PWD/$1 /bin/true | xargs; }
equal "$(loads original.so)" 'gfx90a gfx1100 gfx90a gfx1100'
for more in --recompress --for=gfx90a --strip-debug; do
    fatbundle thin original.so --for gfx90a $more -o libthin.so
    smaller libthin.so original.so
    equal "$(loads libthin.so)" 'gfx90a gfx90a'
    passes libthin.so
done
prints gfx90a llvm-objdump-22 --offloading libthin.so
never_says gfx1100
for image in libthin.so.*gfx90a; do
    prints s_endpgm llvm-objdump-22 -hd $image
    never_says .debug_
done

fatbundle thin /usr/lib/x86_64-linux-gnu/librocrand.so.1 --for gfx1030 -o librocrand.so.1
python3 -c 'import ctypes; ctypes.CDLL("./librocrand.so.1").rocrand_get_version'
status 0 llvm-objdump-22 --offloading librocrand.so.1
equal "$(grep -o 'gfx[0-9a-z]*' <<< "${said-}" | sort -u)" gfx1030
