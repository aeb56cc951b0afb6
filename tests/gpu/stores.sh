#!/usr/bin/env bash
# usage: stores.sh
# Thins a copy of PyTorch and its NVIDIA libraries for this machine's GPU, which also drops the cubins among their data.
# The result must be small enough, and workload.py must give the same bits with it, under lazy and eager loading.
# Needs fatbundle on the path. $WORKLOAD names another workload, and $GPU another GPU to thin for.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/gpu/reference.sh
. "$here/reference.sh"
MOST_MIB=2400
gpu=${GPU:-native}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failed=0

# judge TEXT COMMAND...: prints one line, which says whether the command succeeds.
judge() {
    if "${@:2}"; then
        echo "right: $1"
    else
        echo "WRONG: $1"
        failed=1
    fi
}

mib() { du -sm "$1" | cut -f1; }
bare_images() { fatbundle list --json "$1"/nvidia/*/lib/libcublasLt.so.* | grep -c '"container": "embedded'; }

whole=$(whole_pytorch) || exit 2
for loading in LAZY EAGER; do
    reference $loading > /dev/null &
done

thin=$work/thin
if ! fatbundle thin "$whole" --for "$gpu" -o "$thin" > "$work/said" 2>&1; then
    echo "WRONG: thin failed: $(tail -n 3 "$work/said" | tr '\n' ';')"
    wait
    exit 1
fi
runs=()
for loading in LAZY EAGER; do
    same_bits "PyTorch, thinned" "$thin" $loading &
    runs+=($!)
done

size=$(mib "$thin")
echo "with their unwritten zeros, the files have $(du -sm --apparent-size "$thin" | cut -f1) MiB"
judge "$(mib "$whole") MiB on disk became $size, which is to be under $MOST_MIB" test "$size" -lt $MOST_MIB
before=$(bare_images "$whole")
after=$(bare_images "$thin")
judge "$after of the $before images among cuBLASLt's data stay" test "$after" -lt "$before"
grep -E 'warning|libcublasLt' "$work/said" | cut -c1-300

for run in "${runs[@]}"; do
    wait "$run" || failed=1
done
wait
exit $failed
