# The answers for programs that nvcc links from PTX are those that `gpu/answers.sh` sees on an H200.
. "$TESTS/common/finishing.sh"
bash $TESTS/gpu/answers.sh --sources .
ptx=-gencode=arch=compute_80,code=compute_80 cubin=-gencode=arch=compute_80,code=sm_80
# gives ANSWER "FLAGS OF THE FIRST FILE AND THE LINK" "FLAGS OF THE SECOND"
gives() {
    "$CUDACXX" $2 -c first.cu
    "$CUDACXX" $3 -c second.cu
    "$CUDACXX" $2 main.cpp first.o second.o -L$CUDA/targets/x86_64-linux/lib -o app
    equal "$(answers app h200)" $1
    passes app
    rm -f lib.a
    ar rcs lib.a first.o second.o
    fatbundle repair lib.a -o lib.a
    g++ main.cpp lib.a $CUDA_RUNTIME -o app
    equal "$(answers lib.a h200) $(answers app h200)" "$1 $1"
}
gives jit $ptx $ptx
gives jit "$ptx -rdc=true" "$ptx -rdc=true"
gives partial "$cubin $ptx -rdc=true" "$cubin -rdc=true"
gives no "$cubin $ptx -rdc=true -DCALLS" "$cubin -rdc=true -DCALLS"
