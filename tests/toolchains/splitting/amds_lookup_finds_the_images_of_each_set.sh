# A runtime that asks AMD's own lookup finds the images of the companions that are there, also of compressed bundles.
cat > runtime.c << 'END_OF_C'
#include "lookup.h"
void *__wrap___hipRegisterFatBinary(const char **wrapper) {
    const char *bundle = wrapper[1], *isas[] = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx1100"};
    if (!memcmp(bundle, "CCOB", 4)) return wrapper;
    for (int i = 0; i < 2; i++) {
        amd_comgr_code_object_info_t query = {isas[i], 0, 0};
        amd_comgr_data_t data;
        if (amd_comgr_create_data(AMD_COMGR_DATA_KIND_FATBIN, &data) || amd_comgr_set_data(data, 4096, bundle)) break;
        if (amd_comgr_lookup_code_object(data, &query, 1) || !query.size) continue;
        FILE *image = fopen(isas[i] + 19, "a");
        fwrite(bundle + query.offset, 1, query.size, image);
        fclose(image);
    }
    return wrapper;
}
END_OF_C
comgr=$TOOLCHAINS/comgr
link() {
    gcc -shared -fPIC $T/hip/kernel.o "$1" runtime.c $SRC/hip_runtime_stub.c -I$comgr/include -L$comgr/lib -lamd_comgr \
        -I$TESTS/toolchains/gpus -Wl,--wrap=__hipRegisterFatBinary,-rpath,$comgr/lib -o "$2"
}

# found LIBRARY: the digest of all code objects that the lookup finds for each GPU.
found() (
    library=$PWD/$1
    cd "$(mktemp -d -p .)"
    LD_PRELOAD=$library /bin/true
    sha256sum gfx*
)

hip -fPIC -Dkernel_a=kernel_b -c $SRC/kernel.hip -o plain.o
hip -fPIC -Dkernel_a=kernel_b --offload-compress -c $SRC/kernel.hip -o compressed.o
link plain.o libplain.so
link compressed.o libcompressed.so
expected=$(found libplain.so)
equal "$(wc -l <<< "$expected")" 2
for name in plain compressed; do
    fatbundle split lib$name.so --for gfx90a --for gfx1100 --optional -o $name > /dev/null
    equal "$(found $name/lib$name.so | cut -c67-)" "$(cut -c67- <<< "$expected")"
    both=$(found $name/lib$name.so)
    [ $name = compressed ] || equal "$both" "$expected"
    fatbundle repair $name/lib$name.so --from $name -o joined.so > /dev/null
    equal "$(digests joined.so)" "$(digests lib$name.so)"

    status 0 llvm-objdump-22 --offloading $name/gfx90a-lib${name}_so.companion
    equal "$(grep -c 'amdhsa--gfx90a$' <<< "${said-}")" 2
    rm $name/gfx90a-*
    equal "$(found $name/lib$name.so)" "$(grep gfx1100 <<< "$both")"
    passes $name --runs-on gfx1100
done

fatbundle split /usr/lib/x86_64-linux-gnu/librocrand.so.1 --for gfx1030 --for gfx90a -o rocrand > /dev/null
gcc $SRC/registered.c -o registered
./registered rocrand/librocrand.so.1 > registered.bundle
equal "$(digests registered.bundle)" "$(digests /usr/lib/x86_64-linux-gnu/librocrand.so.1)"
