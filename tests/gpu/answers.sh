#!/usr/bin/env bash
# Builds programs in many ways, runs each on this machine's NVIDIA GPU with and without the JIT, and compares what
# happens with the answer of `fatbundle gpus --gpu native`. Needs nvcc 12.9 or later, python3 and fatbundle.
# Each further argument is a program that was built elsewhere from the sources that `--sources FOLDER` writes.
set -euo pipefail

sources() {
    local name
    for name in first second; do
        cat > "$1/$name.cu" <<EOF
#ifdef CALLS
__device__ int first_value(), second_value();
__device__ int ${name}_value() { return 21; }
__global__ void ${name}_kernel(int *p) { *p = first_value() + second_value(); }
#else
__global__ void ${name}_kernel(int *p) { *p = 42; }
#endif
int $name() {
  int *device, host = 0;
  if (cudaMalloc(&device, 4) != cudaSuccess) return 0;
  cudaMemset(device, 0, 4);
  ${name}_kernel<<<1, 1>>>(device);
  cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost);
  cudaGetLastError();
  return host == 42;
}
EOF
    done
    echo 'int host_only() { return 1; }' > "$1/empty.cu"
    echo 'int first(), second(); int main(int n, char **) { return !(n > 1 ? second() : first()); }' > "$1/main.cpp"
}
if [ "${1-}" = --sources ]; then
    sources "$2"
    exit
fi

# The code of first.cu, that of second.cu where it differs, and further options.
BUILDS='sm_75
sm_80
sm_86
sm_89
sm_90
sm_90a
sm_100
sm_100f
sm_120a
compute_75
compute_80
compute_90
compute_90a
compute_100
compute_100f
sm_80,compute_80
sm_89,sm_100
sm_90a,sm_100
sm_80,compute_100
sm_80,sm_90||--compress-mode=size
compute_80||--compress-mode=speed
sm_90|sm_80
sm_90|compute_80
sm_80|sm_100
compute_80|sm_89
sm_90a|sm_90
sm_90||-rdc=true
sm_90a||-rdc=true
sm_80||-rdc=true
sm_80,compute_80||-rdc=true
sm_80,compute_80|sm_80|-rdc=true
sm_80,sm_90|sm_80,sm_90,compute_90|-rdc=true
compute_80||-rdc=true
sm_80,compute_80|sm_80|-rdc=true -DCALLS'

gencode() {
    local code
    for code in ${1//,/ }; do echo "-gencode=arch=compute_${code#*_},code=$code"; done
}

# shellcheck disable=SC2046,SC2086 # Options are words.
build() {
    local first second options program="${1//[|=, ]/_}"
    IFS='|' read -r first second options <<< "$1"
    nvcc $(gencode "$first") $options -c first.cu -o "$program.1.o"
    nvcc $(gencode "${second:-$first}") $options -c second.cu -o "$program.2.o"
    nvcc $(gencode "$first") "$program".[12].o empty.o main.o -o "programs/$program"
}

# How many of the program's two kernels give their result.
kernels_run() {
    local number=0
    ! "$1" 2> /dev/null || number=$((number + 1))
    ! "$1" second 2> /dev/null || number=$((number + 1))
    echo $number
}

judge() {
    local with without happened answer driver gate=0
    with=$(kernels_run "$1") without=$(CUDA_DISABLE_PTX_JIT=1 kernels_run "$1")
    case $with$without in
        22) happened=native ;;
        2?) happened=jit ;;
        1?) happened=partial ;;
        *) happened=no ;;
    esac
    answer=$(fatbundle gpus "$1" --gpu native --json |
        python3 -c 'import json, sys; print(json.load(sys.stdin)["gpus"][0]["answer"])')
    driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n 1p)
    fatbundle verify --strict --runs-on native --cuda-driver "$driver" "$1" > "$1.said" || gate=$?
    grep -q 'error\[cuda-driver-too-old' "$1.said" && answer=no
    if [ "$answer" = "$happened" ] && [ $gate = $((with < 2)) ]; then
        echo "right: ${1##*/} is $answer"
    else
        echo "WRONG: ${1##*/} is $happened, not $answer, and the gate ended with $gate"
    fi
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/programs"
[ $# = 0 ] || cp "$@" "$work/programs"
cd "$work"
sources .
g++ -c main.cpp
# A module without a kernel must not count.
nvcc -gencode=arch=compute_75,code=sm_75 -c empty.cu
export CUDA_CACHE_DISABLE=1
export -f gencode build kernels_run judge
xargs -d '\n' -n 1 -P "$(nproc)" bash -ec 'build "$1"' - <<< "$BUILDS"
printf '%s\n' programs/* > programs.txt
xargs -d '\n' -n 1 -P 8 bash -c 'judge "$1"' - < programs.txt | sort | tee results
[ "$(grep -c '^right' results)" = "$(wc -l < programs.txt)" ]
