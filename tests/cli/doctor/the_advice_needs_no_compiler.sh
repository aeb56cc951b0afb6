# An old driver, a missing companion, a near relative and a damaged file each get their own advice.
. "$TESTS/common/environments.sh"
installs demo 1.0 whole.so
has_gpu 9.0 12.2
status 1 fatbundle doctor env
says 'the driver is too old for demo 1.0' 'update the driver to 580 or later (CUDA 13.0)'
status 1 fatbundle doctor env --gpu b200 --cuda-driver 12.8
says ' no ' 'or install a build for CUDA 12.8'
status 0 fatbundle doctor env --gpu b200 --cuda-driver 13.5
says ' jit ' 'first start is slower'

installs hip 2.0 $T/hip/libkernels.so
status 1 fatbundle doctor env --gpu gfx1101
says 'HSA_OVERRIDE_GFX_VERSION=11.0.0'
rm tools/nvidia-smi
tool tools/rocm_agent_enumerator 'echo gfx000 gfx1101'
status 1 fatbundle doctor env
says 'hip 2.0 does not run on gfx1101'
status 0 env HSA_OVERRIDE_GFX_VERSION=11.0.0 fatbundle doctor env

head -c 5000 whole.so > $site/demo/whole.so
status 1 fatbundle doctor env --gpu h100
says 'demo 1.0' 'install it again' demo/whole.so

fatbundle split $site/hip/libkernels.so --for gfx90a --for gfx1100 --optional -o $site/hip > /dev/null
rm -r $site/demo
equal "$(rows env --gpu gfx90a,gfx1100)" 'hip 2.0 native/native'
rm $site/hip/gfx90a-*
status 0 fatbundle doctor env --gpu gfx1100
status 1 fatbundle doctor env --gpu gfx90a
says 'hip 2.0 does not run' 'copy what `split` wrote' gfx90a-libkernels_so.companion

mkdir -p tree/demo
cp $T/hip/libkernels.so tree/demo
make_wheel tree demo-1.0-py3-none-any.whl
fatbundle split demo-1.0-py3-none-any.whl --for gfx90a --for gfx1100 --optional -o dist > /dev/null
equal "$(rows dist --gpu gfx90a,gfx1100)" 'demo 1.0 native/native'
rm dist/*gfx90a*
status 1 fatbundle doctor dist --gpu gfx90a
says 'demo 1.0 does not run' 'pip install ' demo-device-gfx90a==1.0
