#!/usr/bin/env bash
# usage: container_image.sh [GPU]
# Builds a container image of PyTorch and its NVIDIA libraries, thins it through a pipe for this machine's GPU, and
# unpacks it. That PyTorch must give the same bits. Needs fatbundle on the path.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/gpu/reference.sh
. "$here/reference.sh"
gpu=${1:-native}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failed=0

# step LABEL COMMAND...: says in one line how the command has ended, and after how long.
step() {
    local start=$SECONDS
    if "${@:2}" > "$work/log" 2>&1; then
        echo "right: $1, in $((SECONDS - start)) s"
    else
        echo "WRONG: $1: $(tail -n 3 "$work/log" | tr '\n' ';')"
        failed=1
        return 1
    fi
}

# peak COMMAND...: runs the command, and leaves its peak memory in MiB in the file `peak`.
# shellcheck disable=SC2317 # `step` leads here.
peak() {
    python3 -c 'import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, file=open(sys.argv[1], "w"))
sys.exit(status)' "$work/peak" "$@"
}

# shellcheck disable=SC2317 # `step` calls this.
thin_image() { peak fatbundle thin - --for "$gpu" -o - < <(cat "$work/whole.tar") > "$work/thin.tar"; }
mib() { du -sm --apparent-size "$1" | cut -f1; }

whole=$(whole_pytorch) || exit 1
reference LAZY > /dev/null &

# The records of NVIDIA's libraries lie in another layer than the libraries.
step "the image is built" python3 "$here/container_image.py" build "$work/whole.tar" "$whole" \
    nvidia 'torch,*.dist-info' || exit 1
step "it is thinned for $gpu" thin_image || exit 1
step "it unpacks, and all digests fit" python3 "$here/container_image.py" unpack "$work/thin.tar" "$work/tree" || exit 1
echo "figure: with gzip layers $(mib "$work/whole.tar") MiB -> $(mib "$work/thin.tar") MiB;" \
    "unpacked $(mib "$whole") MiB -> $(mib "$work/tree") MiB; peak memory $(cat "$work/peak") MiB on $(nproc) cores"

same_bits "PyTorch from the thinned image" "$work/tree" LAZY > "$work/bits" &
bits=$!
step "the folder is thinned" fatbundle thin "$whole" --for "$gpu" -o "$work/expected"
step "the image holds what the thinned folder does" diff -rq --no-dereference "$work/tree" "$work/expected"
wait "$bits" || failed=1
cat "$work/bits"
wait
exit "$failed"
