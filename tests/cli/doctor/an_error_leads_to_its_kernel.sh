# `--error` finds the package that has a kernel, and says why it fails, also where the package as a whole passes.
. "$TESTS/common/environments.sh"
installs sound 1.0 whole.so
# Its image of kernel_b for gfx1100 holds another kernel.
fatbundle extract $T/hip/libkernels.so --kernel kernel_a --target gfx1100 -o a > /dev/null
fatbundle replace $T/hip/libkernels.so --index 2 --image "gfx1100=$(echo a/*.hsaco)" --force -o lacking.so 2> /dev/null
installs lacking 2.0 lacking.so

status 0 fatbundle doctor env --gpu gfx1100
status 0 fatbundle doctor env --gpu gfx1100 --error kernel_a
says 'in lacking 2.0' 'runs: '
status 1 fatbundle doctor env --gpu gfx1100 --error 'Cannot find Symbol with name: kernel_b'
says 'a part of lacking 2.0 does not run' 'lacks a kernel' 'fails: the host code registers 1 kernel'

for text in 'shift(int*, int)' 'launch of _Z5shiftPii failed' SHIFT; do
    status 1 fatbundle doctor env --gpu t4 --error "$text"
    says 'in sound 1.0' 'shift(int*, int)' 'fails: nothing in it runs on sm_75'
done
status 1 fatbundle doctor env --gpu t4 --error shift --json
equal "$(json '.error.holders[] | "\(.name) \(.kernels[0]) \(.causes[0].code)"' <<< "${said-}")" \
    'sound _Z5shiftPii gpu-unsupported'

# Among the packages that fail, a traceback names the likely one.
installs aaa 1.0 ampere.so
installs zzz 1.0 ampere.so
printf '%s\r\n' 'File "/x/site-packages/zzz/ops.py", line 3' 'CUDA error: no kernel image is' 'available for' > log
status 1 fatbundle doctor env --gpu h100 --error - < log
says 'zzz 1.0 does not run' 'it means that a library has no code for this GPU'

status 1 fatbundle doctor env --gpu a100 --error 'out of memory'
says 'names no kernel here'
status 2 fatbundle doctor env --gpu a100 --error ' '

# A program that has lost all its kernels still asks for them.
status 1 fatbundle doctor $T/sycl/lost --gpu pvc --error 'No kernel named _ZTS11ScaleKernel was found'
says 'fails: the host code launches'
