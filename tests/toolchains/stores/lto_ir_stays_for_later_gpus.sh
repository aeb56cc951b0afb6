# A link for a later GPU can use LTO IR, so a store keeps it.
. $TESTS/common/stores.sh
mkdir tree
echo '__device__ int callback(int x) { return x + 1; }' > callback.cu
for gpu in 80 100; do
    nvcc_13_5 -gencode arch=compute_$gpu,code=lto_$gpu -fatbin -dc callback.cu -o tree/cb_sm$gpu.fatbin
done
for gpu in 80 90; do cp $T/stores/sm_$gpu.cubin tree/k_sm$gpu.cubin; done
fatbundle thin tree --for h100 -o thin
equal "$(files_in thin)" "cb_sm80.fatbin k_sm90.cubin"
