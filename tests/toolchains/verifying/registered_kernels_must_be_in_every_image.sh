# A kernel that CUDA or HIP host code registers, and that one target's image lacks, is found in every kind of host.
cat > k.cu <<'EOF'
#ifndef __NVCC__
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
#endif
__global__ void everywhere(int *p) { *p = 1; }
#if !defined(GAP) || (!defined(__gfx90a__) && __CUDA_ARCH__ != 800)
__global__ void not_everywhere(int *p) { *p = 2; }
#endif
EOF
echo 'int main() { return 0; }' > main.c
# both TARGET FILE COMMAND: the command makes FILE, with $gap for the compiler.
both() {
    gap="" && eval "$3"
    passes $2
    gap=-DGAP && eval "$3"
    finds kernel-not-in-image $2 --runs-on $1
    says "$1" not_everywhere
    never_says " everywhere"
}
export gap=""
runtime="-L$CUDA/targets/x86_64-linux/lib -lcudart_static -ldl -lrt -lpthread"
stub=$SRC/hip_runtime_stub.c
both sm_80 k.o 'nvcc $gap -Xcompiler -fPIC -c k.cu'
g++ -shared -s k.o $runtime -o libk.so
# A linked file may have kernels for newer GPUs alone, until an older one is asked for.
passes libk.so --runs-on sm_90
says "note[kernel-not-in-image]"
finds kernel-not-in-image libk.so --runs-on sm_86,sm_90
passes libk.so --runs-on sm_86 --ignore-kernel not_everywhere
sed -i 's/!= 800/!= 900/' k.cu
both sm_90 app 'nvcc $gap -O2 -gencode arch=compute_100,code=sm_100 -Xcompiler -fno-pie -c k.cu
    gcc -no-pie -s main.c k.o $runtime -lstdc++ -o app'
both gfx90a k.o 'hip $gap -O0 -c k.cu'
both gfx90a libk.so 'hip $gap -fPIC -c k.cu && gcc -shared -s -fPIC k.o $stub -o libk.so'
both gfx90a libk.so 'hip $gap -fPIC --offload-new-driver -c k.cu && gcc -shared -fPIC k.o $stub -o libk.so'
both gfx90a k.obj 'hip $gap $WINDOWS -c k.cu -o k.obj'
clang-22 $WINDOWS -c $stub -o stub.obj
lld-link-22 /dll /noentry /nodefaultlib k.obj stub.obj /out:k.dll
finds kernel-not-in-image k.dll --runs-on gfx90a
both gfx90a k.o 'hip $gap --target=aarch64-linux-gnu -fPIC -c k.cu'
aarch64-linux-gnu-gcc -shared -s -fPIC k.o $stub -o libk.so
finds kernel-not-in-image libk.so --runs-on gfx90a
