# A kernel that another one launches stays, and so do device functions. Bare cubins and zstd frames are hollowed.
. $TESTS/common/hollowing.sh
cat > nested.cu << 'END'
extern "C" __global__ void child(float *values) { values[threadIdx.x] += 1; }
extern "C" __global__ void add_debug(float *values) { child<<<1, 32>>>(values); }
extern "C" __global__ void unused(float *values) { values[threadIdx.x] *= 3; }
END
nvcc -rdc=true -c -Xcompiler -fPIC nested.cu
nvcc -dlink -Xcompiler -fPIC -L"$CUDA/targets/x86_64-linux/lib" nested.o -o link.o
g++ -shared nested.o link.o -L"$CUDA/targets/x86_64-linux/lib" -lcudadevrt -o libnested.so
fatbundle thin libnested.so --for h100 --used launched.txt -o slim.so
hollow=$(fatbundle kernels --json slim.so | json '.files[].kernels[] | select(.hollow) | .name')
equal "$(grep -xE 'child|add_debug|unused' <<< "$hollow")" unused
passes slim.so --used launched.txt

fatbundle extract $T/cuda/used.o --target sm_90 -o parts
cp parts/*.cubin plain.cubin
zstd -q plain.cubin -o frame.zst
for file in plain.cubin frame.zst; do
    printf '.section .rodata\n.balign 64\n.incbin "%s"\n.section .note.GNU-stack\n' $file > data.s
    gcc -shared data.s -o libdata.so
    fatbundle thin libdata.so --for h100 --used launched.txt -o slim.so
    equal "$(whole_kernels slim.so)" "$LAUNCHED"
    finds kernel-hollow slim.so --runs-on h100
    fatbundle repair slim.so --from libdata.so -o restored.so
    cmp restored.so libdata.so
done
