# `--add-target` gives the machine code that nvcc would have, in objects and linked files, relocatable or not.
. "$TESTS/common/finishing.sh"
machine_code() { cuobjdump -sass -arch sm_90 $1 | grep '/\*' | sort | cksum; }
portable=(-gencode "arch=compute_80,code=compute_80" -Xcompiler -fPIC)
"$CUDACXX" "${portable[@]}" -c $SRC/kernel.cu -o ptx.o
"$CUDACXX" -gencode arch=compute_80,code=sm_90 -c $SRC/kernel.cu -o theirs.o
g++ -shared ptx.o $CUDA_RUNTIME -o ptx.so
for file in ptx.o ptx.so; do
    equal "$(answers $file h100)" jit
    fatbundle repair $file --add-target h100 -o $file
    equal "$(answers $file 'h100,a100')" "native jit"
    equal "$(machine_code $file)" "$(machine_code theirs.o)"
    prints "nothing to repair" fatbundle repair $file --add-target sm_90 -o again
    status 2 fatbundle repair $file --add-target sm_75 -o never
    says "no PTX there suits"
done
python3 -c 'import ctypes; ctypes.CDLL("./ptx.so")'
status 2 fatbundle repair ptx.o --add-target gfx90a -o never
absent never

part helper.o 1 "${portable[@]}"
part k.o 2 "${portable[@]}"
ar rcs libk.a helper.o k.o
finished libk.a
g++ -shared -Wl,--whole-archive libk.a -Wl,--no-whole-archive $CUDA_RUNTIME -o libk.so
for file in libk.a libk.so; do
    fatbundle repair $file --add-target sm_90 -o $file
    equal "$(answers $file sm_90)" native
    passes --finished $file
done
