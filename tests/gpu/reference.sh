# shellcheck shell=bash
# What the scripts that edit PyTorch share: a copy of it, and the digests that workload.py prints with that copy.
# Both are kept in $GPU_CACHE, so only the first script pays for them. All functions may run side by side.
GPU_CACHE=${GPU_CACHE:-${TMPDIR:-/tmp}/fatbundle-gpu}
WORKLOAD=${WORKLOAD:-$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/workload.py}
mkdir -p "$GPU_CACHE"

# cached NAME COMMAND...: prints the path of NAME in the cache. The first call runs the command, with the path that it
# is to write as a further argument.
cached() (
    path=$GPU_CACHE/$1
    exec 9> "$path.lock"
    flock 9
    if [ ! -e "$path" ]; then
        rm -rf "$path.new"
        "${@:2}" "$path.new" >&2 || return 1
        mv "$path.new" "$path"
    fi
    echo "$path"
)

copy_pytorch() {
    local packages
    packages=$(python3 -c 'import importlib.util as u; print(u.find_spec("torch").origin)') || return 1
    packages=${packages%/torch/*}
    mkdir "$1" && cp -a "$packages"/{torch,nvidia} "$packages"/{torch,nvidia_*}-*.dist-info "$1"
}

# whole_pytorch: prints a folder that holds torch and nvidia as pip installed them. It must not be changed.
whole_pytorch() { cached whole copy_pytorch; }

# run_workload FOLDER LAZY|EAGER FILE: writes the digests that the PyTorch in the folder gives, and FILE.log. Fails
# where a step does, or where a library came from another folder.
run_workload() {
    CUDA_MODULE_LOADING=$2 PYTHONPATH=$1 PYTHONDONTWRITEBYTECODE=1 python3 "$WORKLOAD" "$1" > "$3" 2> "$3.log"
}

run_reference() {
    local whole
    whole=$(whole_pytorch) || return 1
    run_workload "$whole" "$1" "$2" && return
    grep FAILED "$2"
    tail -n 5 "$2.log"
    return 1
}

# reference LAZY|EAGER: prints the file that holds the digests of the unchanged PyTorch.
reference() { cached "digests.$1" run_reference "$1"; }

# same_bits LABEL FOLDER LAZY|EAGER: says in one line whether the PyTorch in the folder gives those digests. Fails where
# it does not. Start `reference` in the background first, so that the two runs overlap.
same_bits() {
    local own expected ended=0
    own=$(mktemp -p "$GPU_CACHE" run.XXXXXX)
    run_workload "$2" "$3" "$own" || ended=$?
    if ! expected=$(reference "$3"); then
        echo "NOT RUN: $1, $3: the workload fails with the unchanged PyTorch"
        return 1
    fi
    if [ "$ended" = 0 ] && cmp -s "$expected" "$own"; then
        echo "right: $1, $3: the same bits in $(wc -l < "$own") steps"
        return
    fi
    echo "WRONG: $1, $3: $({ grep -vFxf "$expected" "$own" | head -n 3; tail -n 2 "$own.log"; } | tr '\n' ';')"
    return 1
}
