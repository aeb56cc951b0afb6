# Blackwell's cubins from CUDA 12.8 and 13 have one form, so only the module's other images tell them apart.
. "$TESTS/common/finishing.sh"
echo '__global__ void fill(int *p) { *p = 1; }' > k.cu
"$CUDACXX" -arch=sm_100 -c k.cu
passes k.o --runs-on b200 --cuda-driver 13.0
status 1 fatbundle verify --strict k.o --runs-on b200 --cuda-driver 12.8
says "error[cuda-driver-too-old]" "the driver of CUDA 13.0"
