# Of 50 kernels that share a table and a function, `diff --kernels` reports the one that changed, or that was added
# before the others, although that moves their code and renumbers their ids and labels.
. $TESTS/common/kernels.sh

# source KERNEL FUNCTION TABLE POINTER VARIANT
source_of() {
    echo "$3 int table[4] = {3, 1, 4, 1};"
    echo "$2 __attribute__((noinline)) int twice(int x) { return x * x + 2; }"
    [ $5 != added ] || echo "$1 void first($4 float *p) { for (int i = 0; i < p[0]; i++) p[i] = 0.5f; }"
    for n in {1..50}; do
        step=$((n + 1000))
        [ $n$5 != 17changed ] || step='p[9] / (p[8] + 77) * p[7]'
        [ $n$5 != 17constant ] || step=4242
        echo "$1 void k$n($4 int *p, int n) { for (int i = 0; i < n; i += p[1]) p[i] = twice(table[i & 3]) + $step; }"
    done
}

for variant in old changed constant added; do
    source_of 'extern "C" __global__' __device__ __constant__ '' $variant > a.cu
    nvcc -fatbin a.cu -o $variant.fatbin
    { cat $SRC/kernel.hip && source_of 'extern "C" __attribute__((global))' '__attribute__((device))' \
        '__attribute__((constant))' '' $variant; } > a.hip
    hip -c a.hip -o $variant.o
    source_of __kernel '' __constant __global $variant > a.cl
    ocloc compile -q -file a.cl -device tgllp -spv_only -output $variant -output_no_suffix
done

# There are three CUDA targets, two for HIP, and one for SPIR-V.
for build in fatbin:3 o:2 spv:1; do
    for expected in 'changed:changed k17' 'constant:changed k17' 'added:added first'; do
        equal "$(changed_kernels old.${build%:*} ${expected%:*}.${build%:*})" \
            "$(for _ in $(seq ${build#*:}); do echo ${expected#*:}; done | xargs)"
    done
done
status 1 fatbundle diff --kernels old.fatbin changed.fatbin
read -r before < <(kernel_rows size old.fatbin --kernel k17 --target sm_80)
read -r after < <(kernel_rows size changed.fatbin --kernel k17 --target sm_80)
says "$before → $after"
