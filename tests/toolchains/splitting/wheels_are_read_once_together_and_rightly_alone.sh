# A host wheel shows the images of the device wheels that are read with it. Without it, each is judged by what it holds.
mkdir -p tree/demo
echo '__global__ void fill(float *p) { *p = 1; } void go(float *p) { fill<<<1, 1>>>(p); }' > fill.cu
nvcc -shared -Xcompiler -fPIC -L"$CUDA/targets/x86_64-linux/lib" fill.cu -o tree/demo/libfill.so
wheel=demo-1.0-py3-none-linux_x86_64.whl
make_wheel tree $wheel
fatbundle split $wheel --for a100 --for h100 -o dist > /dev/null

sums() { fatbundle gpus --json --gpu a100,h100,b200 "$@" | jq -c .gpus; }
for paths in dist 'dist/*.whl' "dist/demo_device_* $PWD/dist/$wheel"; do
    equal "$(digests $paths)" "$(digests $wheel)"
    equal "$(sums $paths)" "$(sums $wheel)"
    equal "$(fatbundle kernels $paths | grep -c 'fill(')" "$(fatbundle kernels $wheel | grep -c 'fill(')"
    passes $paths --runs-on a100,h100
done
equal "$(answers dist a100,h100,b200)" 'native native jit'

mkdir alone
cp dist/demo_device_sm90-* alone
for folder in dist alone; do
    passes $folder/demo_device_sm90-* --runs-on h100
    finds gpu-unsupported $folder/demo_device_sm90-* --runs-on a100
    finds gpu-unsupported $folder/demo_device_sm90-* --runs-on gfx90a
done
finds gpu-unsupported dist --exclude $wheel --runs-on a100
