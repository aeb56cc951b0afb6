# A product, an interpreter and an override are shown as what they are. Hollow and lost kernels do not pass for sound.
. "$TESTS/common/environments.sh"
installs demo 1.0 whole.so
status 0 fatbundle doctor env --gpu 'RTX 4090'
says 'the architecture of RTX 4090'
mkdir -p env/bin
touch env/bin/python3
equal "$(rows env/bin/python3 --gpu h100)" 'demo 1.0 native'

echo scale > used.txt
fatbundle thin $site/demo/whole.so --for h100 --used used.txt --force -o $site/demo/whole.so
status 0 fatbundle doctor env --gpu h100 --error 'CUDA error: unspecified launch failure'
says partial 'only the kernels of a profile' 'it may come from demo 1.0'
rm -r $site/demo

installs hip 2.0 $T/hip/libkernels.so
PATH=$PWD/tools:$PATH
tool tools/rocm_agent_enumerator 'echo gfx000 gfx1101'
status 0 env HSA_OVERRIDE_GFX_VERSION=11.0.0 fatbundle doctor env
says 'passes gfx1101'
status 1 env HSA_OVERRIDE_GFX_VERSION=9.0.10 fatbundle doctor env
says 'which it cannot run; unset it'

mkdir programs
cp $T/sycl/{good,lost} programs
status 1 fatbundle doctor programs --gpu pvc
says programs/lost 'has lost its kernels'

# Among a library's data, a Tegra's cubin is for the Tegra.
. $TESTS/common/stores.sh
python3 -c 'import sys
cubin = bytearray(open(sys.argv[1], "rb").read())
cubin[0x31] = 87
sys.stdout.buffer.write(cubin)' $T/stores/sm_86.cubin > sm_87.cubin
library_of both.so $T/stores/sm_86.cubin sm_87.cubin
equal "$(targets both.so)" 'sm_86 sm_87'
passes both.so --runs-on l4
status 0 fatbundle doctor both.so --gpu l4
