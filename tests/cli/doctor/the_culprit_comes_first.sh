# Without any argument, `doctor` finds the GPU, the driver and the environment, and runs nothing of that.
. "$TESTS/common/environments.sh"
installs sound 1.0 whole.so
installs for-amd 2.0 $T/hip/libkernels.so
installs plain 3.0 $T/env.sh
for name in python nvidia-smi sycl-ls; do
    tool env/bin/$name "touch $PWD/ran"
done
has_gpu 9.0 13.0
PATH=$PWD/env/bin:$PATH

prints 'no fault found in 1 package' fatbundle doctor
says 'sm_90 (H100' 'CUDA 13.0' "$PWD/env"
equal "$(rows)" 'sound 1.0 native'

installs the-guilty 0.3+cu130 ampere.so
status 1 fatbundle doctor
says 'the-guilty 0.3+cu130 does not run on sm_90' 'install a newer release that is built for sm_90' \
    'the-guilty/ampere.so: nothing in it runs'
never_says for-amd
equal "$(rows)" 'the-guilty 0.3+cu130 no, sound 1.0 native'
absent ran

# Another machine is named by its GPU, and has not this one's driver.
equal "$(rows --gpu a100,b200,mi210)" \
    'the-guilty 0.3+cu130 native/no, sound 1.0 native/jit, for-amd 2.0 native'
prints 'driver is not checked' fatbundle doctor --gpu a100
status 1 fatbundle doctor --gpu pvc
says 'no package has device code for pvc' "other makers' GPUs: for-amd 2.0, sound 1.0"

status 2 fatbundle doctor missing
status 2 fatbundle doctor $T/env.sh
status 2 env PATH=/nowhere "$(command -v fatbundle)" doctor --gpu a100
says 'no Python or conda environment is active'
