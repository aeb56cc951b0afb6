#!/usr/bin/env bash
# Holds what `doctor` says against what happens on this machine's NVIDIA GPU. Needs nvcc 13, fatbundle and
# a python3 that has PyTorch. Prints one line for each result, and changes nothing in that environment.
set -uo pipefail
source=$(cd "$(dirname "$0")/../../testdata/src" && pwd)/kernel.cu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 2
failures=0

own=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sed -n '1s/\.//p')
other=80
[[ $own == 8? ]] && other=90

# check WHAT COMMAND...
check() {
    if "${@:2}"; then
        echo "right: $1"
    else
        echo "WRONG: $1"
        failures=$((failures + 1))
    fi
}

# package NAME CAPABILITY: installs a package with machine code for that GPU alone, in the folder NAME.
package() {
    mkdir -p "$1/$1" "$1/$1-1.0.dist-info"
    echo "$1/ops.so,," > "$1/$1-1.0.dist-info/RECORD"
    # Up to CUDA 12, a library exports its kernels without being asked to.
    nvcc -shared -Xcompiler -fPIC -device-entity-has-hidden-visibility=false \
        -gencode "arch=compute_$2,code=sm_$2" "$source" -o "$1/$1/ops.so"
}

# gives NUMBER LIBRARY...: with these loaded in order, the last one's kernels sum to NUMBER. A failed launch gives -2.
gives() {
    [ "$(python3 -c 'import ctypes, sys
first = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]
print(first[-1].cuda_sum(4, 2))' "${@:2}")" = "$1" ]
}

# Each library has a runtime of its own, so a launch that fails in another library may give any sum.
miscomputes() { ! gives 12 "$@"; }

# doctor STATUS FOLDERS TEXT [OPTION]...: with these folders on PYTHONPATH, it ends with STATUS and says TEXT.
doctor() {
    local status=0
    PYTHONPATH=$2 fatbundle doctor "${@:4}" > said 2>&1 || status=$?
    [ $status = "$1" ] && grep -q "$3" said && return
    cat said
    return 1
}

package sound "$own" &
package guilty "$other" &
wait
check "PyTorch computes on the GPU" python3 -c 'import torch; assert torch.ones(3, device="cuda").sum() == 3'
check "the sound package computes" gives 12 sound/sound/ops.so
check "the guilty package fails" gives -2 guilty/guilty/ops.so

check "the healthy environment passes" doctor 0 "$work/sound" '^no fault found'
check "it has PyTorch" grep -q '^ *torch ' said
check "the driver was found" grep -q 'with a driver for CUDA' said
cat said

both=$work/sound:$work/guilty
check "the guilty package is named" doctor 1 "$both" "^guilty 1.0 does not run on sm_$own [^;]*$"
check "so is the library that it can harm" grep -q 'sound/ops.so: it loses 2 kernels' said
check "which fails when it is loaded second" miscomputes guilty/guilty/ops.so sound/sound/ops.so
check "its kernel leads to it" doctor 1 "$both" 'in guilty 1.0' --error 'launch of _Z5shiftPii failed'

fatbundle split sound/sound/ops.so --for "sm_$own" -o sound/sound > /dev/null
check "a split package passes" doctor 0 "$work/sound" '^ *sound  *1.0  *native'
rm sound/sound/*.companion
check "its missing companion is named" doctor 1 "$work/sound" "sm$own-ops_so.companion"

TIMEFORMAT='%R s'
echo "doctor: $({ time fatbundle doctor > /dev/null; } 2>&1)"
echo "import torch: $({ time python3 -c 'import torch'; } 2>&1)"
[ $failures = 0 ]
