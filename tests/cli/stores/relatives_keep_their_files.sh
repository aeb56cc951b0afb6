# A GPU that can start on the code which stays keeps its own files too, unless a twin that stays serves it.
. $TESTS/common/stores.sh
mkdir cubins
for gpu in sm_80 sm_86 sm_90 sm_100a; do cp $T/stores/$gpu.cubin cubins/gemm_$gpu.cubin; done
passes cubins --runs-on a100,l4,h100,b200
finds gpu-unsupported cubins --runs-on sm_103
fatbundle thin cubins --for a100 -o ampere
equal "$(files_in ampere)" gemm_sm_80.cubin
fatbundle thin cubins --for h100,b200 -o later
equal "$(files_in later)" "gemm_sm_100a.cubin gemm_sm_90.cubin"

cp $T/stores/sm_86.cubin cubins/sort_sm_86.cubin
fatbundle thin cubins --for a100 -o relatives
equal "$(files_in relatives)" "gemm_sm_80.cubin sort_sm_86.cubin"
fatbundle thin cubins --for l4 -o both
equal "$(files_in both)" "gemm_sm_80.cubin gemm_sm_86.cubin sort_sm_86.cubin"

mkdir objects
for gpu in gfx90a gfx1100 gfx1101; do cp $T/stores/$gpu.hsaco objects/gemm-$gpu.hsaco; done
fatbundle thin objects --for gfx1100 -o alone
equal "$(files_in alone)" gemm-gfx1100.hsaco
cp $T/stores/gfx11-generic.hsaco objects/copy-gfx11-generic.hsaco
fatbundle thin objects --for gfx1100 -o family
equal "$(files_in family)" "copy-gfx11-generic.hsaco gemm-gfx1100.hsaco gemm-gfx1101.hsaco"

# A namesake with other kernels is no twin.
mkdir unlike
cp $T/stores/sm_80.cubin unlike/k_sm80.cubin
LC_ALL=C sed s/scale/other/g $T/stores/sm_86.cubin > unlike/k_sm86.cubin
fatbundle thin unlike --for a100 -o both-kernels
equal "$(files_in both-kernels)" "k_sm80.cubin k_sm86.cubin"
