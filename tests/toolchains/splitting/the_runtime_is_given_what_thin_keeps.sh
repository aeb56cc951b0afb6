# A stand-in for CUDA's registration gets, with every set of companions, the images that `thin --for` keeps. That holds
# for relocatable code too, and `cuobjdump` reads the companions.
cat > runtime.c << 'END_OF_C'
#include <stdint.h>
#include <stdio.h>
struct fatbin { uint64_t magic, size; };
struct wrapper { uint32_t magic, version; const struct fatbin *fatbin, **linked_from; };
static void put(const struct fatbin *fatbin) { fwrite(fatbin, 1, sizeof *fatbin + fatbin->size, stdout); }
void *__cudaRegisterFatBinary(struct wrapper *wrapper) {
    put(wrapper->fatbin);
    for (int i = 0; wrapper->version == 2 && wrapper->linked_from[i]; i++) put(wrapper->linked_from[i]);
    fflush(stdout);
    return wrapper;
}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaRegisterFunction(void) {}
void __cudaRegisterVar(void) {}
END_OF_C
more=(-gencode 'arch=compute_75,code=sm_75' -gencode 'arch=compute_89,code=sm_89' -Xcompiler -fPIC)
nvcc -c "${more[@]}" $SRC/kernel.cu -o plain.o
nvcc -c "${more[@]}" -Xfatbin -compress-all -Dscale=scale2 -Dshift=shift2 -Dcuda_sum=sum2 $SRC/kernel.cu -o packed.o
nvcc -c "${more[@]}" -rdc=true -Dscale=scale3 -Dshift=shift3 -Dcuda_sum=sum3 $SRC/kernel.cu -o relocatable.o
nvcc -dlink "${more[@]}" --cudadevrt none relocatable.o -o link.o
gcc -shared -fPIC plain.o packed.o relocatable.o link.o runtime.c -lstdc++ -o libsum.so

# given LIBRARY: the target and the digest of each image that the stand-in gets.
given() {
    LD_PRELOAD=$PWD/$1 /bin/true > given.fatbin
    fatbundle list --json --hash given.fatbin | jq -r '.files[].images[] | "\(.target) \(.sha256)"' | sort
}

groups=(sm_75 'sm_80,sm_89' sm_90)
labels=(sm75 sm80-sm89 sm90)
status 0 fatbundle split libsum.so "${groups[@]/#/--for=}" -o out
never_says 'stay in the host'
passes out
for set in {1..7}; do
    rm -rf installed
    mkdir installed
    ln out/libsum.so installed
    gpus=()
    for group in 0 1 2; do
        ((set >> group & 1)) || continue
        gpus+=(--for "${groups[group]}")
        ln out/${labels[group]}-libsum_so.companion installed
    done
    fatbundle thin libsum.so "${gpus[@]}" -o thin.so > /dev/null
    equal "$(given installed/libsum.so)" "$(given thin.so)"
done
equal "$(given out/libsum.so)" "$(given libsum.so)"

# NVIDIA's tool reads what the loader has put together, and each companion.
cubins() { cuobjdump -lelf "$1" | grep -oE 'sm_[0-9]+\.cubin' | sort -u | xargs; }
given out/libsum.so > /dev/null
equal "$(cubins given.fatbin)" 'sm_75.cubin sm_80.cubin sm_89.cubin sm_90.cubin'
equal "$(cubins out/sm80-sm89-libsum_so.companion)" 'sm_80.cubin sm_89.cubin'
mkdir ours theirs
(cd ours && cuobjdump -xelf all ../out/sm90-libsum_so.companion > /dev/null)
(cd theirs && cuobjdump -all -xelf sm_90 ../libsum.so > /dev/null)
equal "$(file_digests ours/*)" "$(file_digests theirs/*)"
prints '.entry scale' cuobjdump -ptx out/other-libsum_so.companion

fatbundle repair out/libsum.so --from out -o joined.so > /dev/null
equal "$(given joined.so)" "$(given libsum.so)"
equal "$(cuobjdump -all -lelf joined.so | wc -l)" "$(cuobjdump -all -lelf libsum.so | wc -l)"
