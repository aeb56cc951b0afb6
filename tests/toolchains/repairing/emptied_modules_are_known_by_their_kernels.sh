# Modules that `thin --for` has emptied get their own images back, whatever their order in the donor.
. "$TESTS/common/finishing.sh"
for case in one=80 two=80 three=90; do
    echo "__global__ void ${case%=*}(int *p) { *p = 1; }" > k.cu
    "$CUDACXX" -Xcompiler -fPIC -gencode arch=compute_${case#*=},code=sm_${case#*=} -c k.cu -o ${case%=*}.o
done
g++ -shared one.o two.o three.o $CUDA_RUNTIME -o libk.so
g++ -shared three.o two.o one.o $CUDA_RUNTIME -o donor.so
fatbundle thin libk.so --for sm_90 -o thin.so
equal "$(targets thin.so) $(answers thin.so sm_90)" "sm_90 partial"
prints "note[thinned]" fatbundle verify thin.so
fatbundle repair thin.so --from donor.so -o thin.so
equal "$(digests thin.so)" "$(digests libk.so)"
passes thin.so
