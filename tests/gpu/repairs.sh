#!/usr/bin/env bash
# Runs what `repair` and `replace` write on this machine's NVIDIA GPU. Needs nvcc, g++ and fatbundle on the path.
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tests/common/assertions.sh
. "$tests/common/assertions.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

gpu=sm_$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sed -n '1s/\.//p')
toolkit=$(dirname "$(readlink -f "$(command -v nvcc)")")/..
runtime=(-L"$toolkit/lib64" -L"$toolkit/lib" -lcudart_static -ldl -lrt -lpthread)
export CUDA_DISABLE_PTX_JIT=1 CUDA_CACHE_DISABLE=1

source=$tests/../testdata/src/relocatable.cu
# part OBJECT NUMBER [OPTION]...
part() { nvcc -arch="$gpu" -rdc=true -Xcompiler -fPIC -DNAME=_a -DPART="$2" "${@:3}" -c "$source" -o "$1"; }
# program NAME EXPRESSION ARGUMENTS...: links a program that prints the expression.
program() {
    printf '%s\n' '#include <cstdio>' 'int run_a(int), run_b(int), nested_a(int); void set_bias(int);' \
        "int main() { printf(\"%d\", $2); }" | g++ -x c++ - -x none "${@:3}" "${runtime[@]}" -o "$1"
}
gives() {
    equal "$("$1")" "$2"
    echo "right: $3"
}

part helper.o 1
part k.o 2
ar rcs libk.a helper.o k.o
crashes program app 'run_a(10)' libk.a
fatbundle repair libk.a -o libk.a
program app 'run_a(10)' libk.a
gives ./app 35 "a device call into another member"
strip --strip-unneeded libk.a
program app '(set_bias(7), run_a(10))' libk.a -Wl,--gc-sections
gives ./app 37 "a device variable, after strip"

part helper.o 1 -DFACTOR=4
ar rs libk.a helper.o
fatbundle repair libk.a -o libk.a
program app 'run_a(10)' libk.a
gives ./app 45 "a stale device link, replaced"

part nested.o 3
ar rcs libnested.a nested.o
fatbundle repair libnested.a -o libnested.a
program app '100 * run_a(10) + nested_a(10)' libk.a libnested.a -lcudadevrt
gives ./app 4513 "two finished libraries, one with a launch from the device"

printf '#include "%s"\n' "$source" | sed 's/.*/#define PART 4\n&\n#undef PART\n#define PART 2\n&/' > whole.cu
whole() { nvcc -DNAME=_a -Xcompiler -fPIC whole.cu "$@"; }
whole -gencode "arch=compute_${gpu#sm_},code=$gpu" -c -o whole.o
whole -arch="$gpu" -DFACTOR=9 -G -cubin -o larger.cubin
program linked 'run_a(10)' whole.o
gives ./linked 30 "the program before its cubin is replaced"
fatbundle replace whole.o --image "$gpu=larger.cubin" -o whole.o
program app 'run_a(10)' whole.o
gives ./app 90 "a cubin replaced in an object"
fatbundle replace linked --image "$gpu=larger.cubin" -o linked
gives ./linked 90 "a larger cubin replaced in a program"

gpu=sm_75 part helper.o 1
gpu=sm_75 part k.o 2
ar rcs libold.a helper.o k.o
fatbundle repair libold.a -o libold.a
for step in finished thinned; do
    prints "through the JIT" fatbundle gpus libold.a --gpu native
    program app 'run_a(10)' libold.a
    CUDA_DISABLE_PTX_JIT=0 gives ./app 35 "a $step library for an older GPU, through the JIT"
    fatbundle thin libold.a --for native -o libold.a
done

whole -gencode arch=compute_75,code=compute_75 -shared -o libportable.so
program app 'run_a(10)' -L. -lportable -Wl,-rpath,"$PWD"
[ "$(./app)" -lt 0 ] || fail "PTX ran without the JIT"
fatbundle repair libportable.so --add-target native -o libportable.so
gives ./app 30 "a library of PTX alone, after --add-target and without the JIT"
