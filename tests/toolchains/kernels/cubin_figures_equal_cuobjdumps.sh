# Names, registers, shared memory and stack equal NVIDIA's own report, for cubins of ABI version 8 (cuRAND), of version
# 7 (faiss, from sm_35 on), and for relocatable ones.
. $TESTS/common/kernels.sh
for file in $TOOLCHAINS/corpus/curand/unpacked/nvidia/cu13/lib/libcurand.so.10 \
    $TOOLCHAINS/corpus/faiss/unpacked/faiss/_swigfaiss.*.so $T/cuda/cuda-rdc.o; do
    # It lists functions too. Only a kernel has the bank of constants that holds arguments.
    # Today's cuobjdump refuses the old ones.
    [[ $file == *faiss* ]] && dump=$TOOLCHAINS/cuda-12/bin/cuobjdump || dump=cuobjdump
    $dump -res-usage $file | awk '
        /^arch = / { target = $3 }
        /^ Function / { name = substr($2, 1, length($2) - 1) }
        /REG:.*CONSTANT\[0\]/ { gsub(/[A-Z]+:/, ""); print target, name, $1, $3, $2 }' | sort > theirs
    kernel_rows "target name registers shared stack" $file --target 'sm_*' | sed 's/ null$/ UNKNOWN/' | sort > ours
    # Before the device link no stack size is stated, and for that cuobjdump prints 0.
    [[ $file != *rdc.o ]] || sed -i 's/ 0$/ UNKNOWN/' theirs
    grep -q _Z ours
    cmp ours theirs
done

# The spills, limits and arguments that the source and ptxas tell, in machine code and in PTX alike.
cat > a.cu <<'END'
struct Mixed { int i[9]; double d; };
struct Large { char bytes[5000]; };
extern "C" __global__ void __launch_bounds__(128) mixed(float *p, char c, Mixed m) { *p = c + m.d; }
extern "C" __global__ void large(int *p, Large l) { *p = l.bytes[*p]; }
extern "C" __global__ void __launch_bounds__(1024, 2) spilling(double *p) {
  double v[40];
  _Pragma("unroll") for (int i = 0; i < 40; i++) v[i] = p[i * threadIdx.x];
  __syncthreads();
  _Pragma("unroll") for (int i = 0; i < 40; i++) p[i] = v[i] * v[39 - i];
}
END
nvcc -fatbin a.cu -o a.fatbin
equal "$(fatbundle kernels a.fatbin --arguments | grep -cE ' 128 +0:8 8:1 16:48 +mixed$| - +0:8 8:5000 +large$')" 6
spills=$(PATH=$TOOLCHAINS/cuda-tools/bin:$PATH cuobjdump -sass -arch sm_80 a.fatbin | grep -cE ' (STL|LDL)')
equal "$(kernel_rows "name spills max_threads" a.fatbin --target sm_80 --sort spills | sed -n 1p)" \
    "spilling $spills 1024"
