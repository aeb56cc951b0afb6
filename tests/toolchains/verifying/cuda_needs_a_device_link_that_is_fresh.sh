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
