# For each GPU that nvcc builds for, a hollow kernel is all traps, and a kept kernel has the code that it had.
. $TESTS/common/hollowing.sh
nvdisasm() { "$CUDA/bin/nvdisasm" "$@"; }
# code CUBIN KERNEL: the kernel's instructions. nvdisasm numbers its labels through the whole file.
code() {
    nvdisasm -c "$1" | sed -n "s/L_x_[0-9]*/L/; /^\.text\.$2:/,/^\/\/---/p" |
        grep -oP '^\s+/\*[0-9a-f]{4}\*/\s+\K[^;]*[^; ]'
}

mapfile -t gpus < <("$CUDA/bin/nvcc" --list-gpu-code)
gpus+=(sm_90a sm_100a sm_100f)
cat > two.cu << 'END'
__device__ float bias;
extern "C" __global__ void add(float *values) { values[threadIdx.x] += bias; }
extern "C" __global__ void unused(float *values) { printf("%f", values[threadIdx.x] / bias); }
END
"$CUDA/bin/nvcc" -ccbin g++ -I"$CUDA/targets/x86_64-linux/include" -include stdio.h -ptx -arch=sm_75 two.cu
for gpu in "${gpus[@]}"; do
    "$CUDA/bin/ptxas" -arch="$gpu" two.ptx -o whole.cubin
    "$CUDA/bin/fatbinary" --64 --create=two.fatbin "--image3=kind=elf,sm=${gpu#sm_},file=whole.cubin"
    fatbundle thin two.fatbin --for "${gpu%[af]}" --used launched.txt -o slim.fatbin
    rm -f slim.*.cubin
    cuobjdump -xelf all slim.fatbin
    equal "$(code slim.*.cubin unused | sort -u)" 'BPT.TRAP 0x1'
    equal "$(code slim.*.cubin add)" "$(code whole.cubin add)"
    equal "$(cuobjdump -res-usage slim.fatbin | grep REG)" "$(cuobjdump -res-usage two.fatbin | grep REG)"
done
