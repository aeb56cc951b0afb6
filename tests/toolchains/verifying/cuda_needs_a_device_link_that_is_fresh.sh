# Relocatable CUDA code fails without its device link, and with one that is older than its objects.
rdc() { "$CUDA/bin/nvcc" -ccbin g++ -I$CUDA/targets/x86_64-linux/include -arch=sm_90 -Xcompiler -fPIC "$@"; }
runtime="-L$CUDA/targets/x86_64-linux/lib -lcudart_static -lcudadevrt -ldl -lrt -lpthread"
echo '__global__ void fill(int *p) { *p = 7; } void launch(int *p) { fill<<<1, 1>>>(p); }' > k.cu
rdc -rdc=true -c k.cu
rdc -dlink k.o -L$CUDA/targets/x86_64-linux/lib -o device.o

g++ -shared -s k.o $runtime -o libnone.so
crashes python3 -c 'import ctypes; ctypes.CDLL("./libnone.so")'
finds device-link-missing libnone.so
finds link-plain-linker --link -- g++ -shared k.o $runtime

# outcome CODE: the library, the archive and the link command of k.o and device.o.
outcome() {
    g++ -shared k.o device.o $runtime -Wl,-z,defs -o libk.so
    rm -f libk.a
    ar rcs libk.a k.o device.o
    for subject in libk.so libk.a "--link -- g++ -shared k.o device.o $runtime"; do
        if [ $1 = ok ]; then passes $subject; else finds $1 $subject; fi
    done
}
outcome ok
python3 -c 'import ctypes; ctypes.CDLL("./libk.so")'
passes --finished libk.a

sed -i 's/= 7/= 8/' k.cu
rdc -rdc=true -c k.cu
outcome device-link-stale
says fill

sed -i 's/= 8/= 7/' k.cu
echo '__global__ void added(int *p) { *p = 9; } void again(int *p) { added<<<1, 1>>>(p); }' >> k.cu
rdc -rdc=true -c k.cu
outcome device-link-stale
says added

# A function or a variable that has changed shows too, also in an object without kernels.
cat > fresh.cu <<'END'
__device__ int start = 1, table[4], *pointer = table;
__constant__ int factor = 2;
static __device__ __noinline__ int own(int x) { return x ^ 5; }
namespace { __device__ __noinline__ int hidden(int x) { return x / 11; } }
__device__ int step(int x) { return own(x) * factor + start + pointer[hidden(x)] + 3; }
END
echo 'extern __device__ int step(int); __global__ void fill(int *p) { *p = step(*p); }
    void launch(int *p) { fill<<<1, 1>>>(p); }' > user.cu
rdc -rdc=true -c user.cu

# edited SCRIPT: makes k.o of user.o and of the source as that script of sed changes it.
edited() {
    sed "$1" fresh.cu > step.cu
    rdc -rdc=true -c step.cu
    ld -r user.o step.o -o k.o
}
edited ''
rdc -dlink user.o step.o -L$CUDA/targets/x86_64-linux/lib -o device.o
outcome ok
for change in 's/+ 3/+ 4/ step' 's/x ^ 5/x ^ 6/ own' 's/11/13/ hidden' 's/= 1,/= 9,/ start' 's/= 1,/= 0,/ start' \
    's/= 2;/= 7;/ factor' 's/\[4\]/[8]/ table' 's/\[4\]/[4] = {1}/ table'; do
    edited "${change% *}"
    outcome device-link-stale
    says "${change##* }"
done

# With -dlto, the link compiles the code anew, and is not stale for that. Without it, the cubins count.
rdc -rdc=true -gencode arch=compute_90,code=lto_90 -c user.cu fresh.cu
ld -r user.o fresh.o -o k.o
rdc -dlink -dlto user.o fresh.o -L$CUDA/targets/x86_64-linux/lib -o device.o
outcome ok
rdc -dlink user.o fresh.o -L$CUDA/targets/x86_64-linux/lib -o device.o
sed -i 's/+ 3/+ 4/' fresh.cu
rdc -rdc=true -gencode arch=compute_90,code=lto_90 -c fresh.cu
ld -r user.o fresh.o -o k.o
outcome device-link-stale
