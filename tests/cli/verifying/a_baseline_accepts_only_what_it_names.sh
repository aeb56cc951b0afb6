# An entry serves later releases of its own file and wheel, and no other. An update loses nothing.
. $TESTS/common/packages.sh
gcc -shared $T/cuda/cuda.o -o good.so
gcc -shared $T/cuda/used.o -o other.so
# wheel NAME FILE=NAME...: a wheel with these files.
wheel() {
    rm -rf tree
    mkdir -p tree/demo
    for pair in "${@:2}"; do cp "${pair%=*}" "tree/demo/${pair#*=}"; done
    wheel_of tree
    mv demo-1.0-py3-none-any.whl "$1-py3-none-any.whl"
}
gate() { status "$1" fatbundle verify --runs-on t4 --baseline b.toml "${@:2}"; }

wheel p-1.0+cu118 good.so=_C.cpython-310.so
gate 0 p-1.0+cu118-*.whl --update-baseline
sed -i 's/"sm_75"/"T4"/; s/^\[\[accept\]\]/# Nobody has a T4.\n&/' b.toml
wheel p-1.1+cu118 good.so=_C.cpython-313t.so
gate 0 p-1.1+cu118-*.whl
gate 0 'p-1.1+cu118-py3-none-any.whl!demo/_C.cpython-313t.so'
wheel p-1.1+cu124 good.so=_C.cpython-310.so
gate 1 p-1.1+cu124-*.whl
wheel p-1.2+cu118 good.so=_C.cpython-310.so good.so=copy.so
gate 1 p-1.2+cu118-*.whl
says copy.so

# Only a number tells these two files apart.
gcc -shared $T/host/x86_64.o -o plain.so
wheel q-1.0 good.so=k_90.so plain.so=k_80.so
gate 0 q-1.0-*.whl --update-baseline
wheel q-1.1 good.so=k_90.so other.so=k_80.so
gate 1 q-1.1-*.whl
says k_80.so

gate 0 p-1.1+cu118-*.whl --update-baseline
gate 0 q-1.0-*.whl
prints 'Nobody has a T4' cat b.toml

: > empty.so
wheel r-1.0 good.so=_C.so empty.so=empty.so
gate 1 r-1.0-*.whl --update-baseline
says damaged

# Wheels in an archive are judged one by one, and a wheel needs its RECORD.
wheel cpu-1.0 plain.so=_C.so
tar cf artifacts.tar cpu-1.0-*.whl q-1.0-*.whl
finds gpu-unsupported artifacts.tar --runs-on h100
mkdir -p bare/x-1.dist-info
echo 'Wheel-Version: 1.0' > bare/x-1.dist-info/WHEEL
(cd bare && python3 -m zipfile -c ../x-1-py3-none-any.whl x-1.dist-info)
finds record-mismatch x-1-py3-none-any.whl

# PyTorch for ROCm prints a compute capability too.
finds gpu-unsupported good.so --runs-on "_CudaDeviceProperties(name='AMD Instinct MI210', major=9, minor=0)"
says gfx90a
