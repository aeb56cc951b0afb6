# PTX for sm_90a gives a later GPU the cubin that plain PTX would, unless it uses an instruction of sm_90a alone.
. "$TESTS/common/finishing.sh"
machine_code() { cuobjdump -sass -arch sm_120 $1 | grep '/\*' | cksum; }
marked=(-gencode "arch=compute_90a,code=[sm_90a,compute_90a]")
echo '__global__ void plain(int *p) { *p = 3 * *p + 1; }' >plain.cu
echo '__global__ void special() { asm volatile("wgmma.fence.sync.aligned;"); }' >special.cu
"$CUDACXX" "${marked[@]}" -c plain.cu special.cu
"$CUDACXX" -gencode arch=compute_90,code=sm_120 -c plain.cu -o theirs.o

equal "$(answers plain.o sm_120)" no
fatbundle repair plain.o --add-target sm_120 -o added.o
equal "$(answers added.o sm_90,sm_120)" "native native"
equal "$(machine_code added.o)" "$(machine_code theirs.o)"

status 2 fatbundle repair special.o --add-target sm_120 -o never
says "needs another GPU"
absent never
