# `doctor` names libraries that are installed twice or export the same kernel. Its bug report names no user.
. "$TESTS/common/environments.sh"
installs nvidia-cudnn-cu12 9.1 ampere.so=nvidia/libcudnn.so.9
installs nvidia-cudnn-cu13 9.2 whole.so=nvidia/libcudnn.so.9 whole.so=nvidia/libnccl.so.2
installs vendored 1.0 whole.so=vendored.libs/libnccl-0123abcd.so.2
prints 'installed twice' fatbundle doctor env --gpu h100
says 'cudnn: by nvidia-cudnn-cu12 9.1, nvidia-cudnn-cu13 9.2; one has overwritten' \
    'nccl: by nvidia-cudnn-cu13 9.2, vendored 1.0; a program may load the wrong one'
never_says 'two libraries export'
equal "$(rows env --gpu h100)" 'vendored 1.0 native, nvidia-cudnn-cu13 9.2 native'

# nvcc 13 hides its kernels from other libraries, and clang does not.
installs old 1.0 ampere.so='old/<b>|`.so'
status 1 fatbundle doctor env --gpu h100
never_says 'two libraries export'
fatbundle thin $T/hip/libkernels.so --keep gfx90a --force -o libfirst.so > /dev/null 2>&1
installs first 1.0 libfirst.so
installs second 1.0 $T/hip/libkernels.so
status 1 fatbundle doctor env --gpu gfx1100
says 'second/libkernels.so: it loses 2 kernels on gfx1100 if' 'first/libfirst.so is loaded first' kernel_a

mkdir -p home/secretname scratch/secretname
mv env home/secretname/env
cp ampere.so scratch/secretname
status 1 env HOME=$PWD/home/secretname USER=secretname VIRTUAL_ENV=$PWD/home/secretname/env \
    PYTHONPATH=$PWD/scratch/secretname fatbundle doctor --gpu h100 --format markdown
says '| `old` | `1.0` | no |' '``lib/python3.12/site-packages/old/<b>|`.so``' USER/ampere.so
never_says secretname
