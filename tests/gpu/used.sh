#!/usr/bin/env bash
# usage: used.sh [FOLDER]
# Checks `thin --used` on copies of PyTorch: a recorded language model gives the same bits, and each call with a shape
# that was not recorded gives the same bits or an error. Leaves its traces and logs in the folder. Needs fatbundle on
# the path, and the Python package transformers.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/gpu/reference.sh
. "$here/reference.sh"
logs=${1:-$(mktemp -d)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
whole=$(whole_pytorch)

# with FOLDER PROGRAM ARGUMENTS...: runs one of the programs in used/ with the PyTorch in the folder.
with() { [ -d "$1/torch" ] && PYTHONPATH=$1 PYTHONDONTWRITEBYTECODE=1 python3 "$here/used/$2" "${@:3}"; }

sizes() {
    local packed
    packed=$(find "$2" -type f -print0 | xargs -0 -P 5 -n 3 sh -c 'gzip -1 -c "$@" | wc -c' - |
        awk '{ sum += $1 } END { printf "%d", sum / 1048576 }')
    echo "$1: $(du -sm "$2" | cut -f1) MiB on disk, $packed MiB with gzip -1"
}

language_model() {
    with "$whole" generate.py "$logs/model.json.gz" > /dev/null 2> "$logs/record.log" || tail -n 3 "$logs/record.log"
    fatbundle thin "$whole" --for native -o "$work/for" > "$logs/for.log" 2>&1
    fatbundle thin "$whole" --for native --used "$logs/model.json.gz" -o "$work/used" > "$logs/used.log" 2>&1
    tail -n 4 "$logs/used.log"
    for loading in LAZY EAGER; do
        for copy in "$whole" "$work/for" "$work/used"; do
            name=${copy##*/}.$loading
            CUDA_MODULE_LOADING=$loading with "$copy" generate.py > "$logs/$name" 2> "$logs/$name.log" &
        done
    done
    wait
    for loading in LAZY EAGER; do
        if [ -s "$logs/used.$loading" ] && cmp -s "$logs/whole.$loading" "$logs/used.$loading"; then
            echo "right: the language model gives the same bits, $loading"
        else
            echo "WRONG: the language model, $loading: $(tail -n 3 "$logs/used.$loading.log")"
        fi
    done
}

unrecorded_calls() {
    with "$whole" calls.py record "$logs/calls.json.gz" 2> "$logs/calls.log" || tail -n 3 "$logs/calls.log"
    with "$whole" calls.py run 2> "$logs/expected.log" | sort > "$logs/expected" &
    fatbundle thin "$whole" --for native --used "$logs/calls.json.gz" -o "$work/calls" > "$logs/thin-calls.log" 2>&1
    with "$work/calls" calls.py run 2> "$logs/actual.log" | sort > "$logs/actual"
    wait
    same=$(comm -12 "$logs/expected" "$logs/actual" | grep -vc error)
    errors=$(grep -c error "$logs/actual")
    different=$(comm -13 "$logs/expected" "$logs/actual" | grep -vc error)
    verdict=WRONG
    if [ "$different" = 0 ] && [ $((same + errors)) -ge 200 ] && ! grep -q error "$logs/expected"; then
        verdict=right
    fi
    echo "$verdict: of the calls that were not recorded, $same give the same bits, $errors fail, and $different differ"
}

language_model &
unrecorded_calls &
wait

# These are timed one after the other, with warm files.
for loading in LAZY EAGER; do
    for copy in "$whole" "$work/used"; do
        seconds=$(CUDA_MODULE_LOADING=$loading with "$copy" generate.py 2>&1 > /dev/null | grep -E '^[0-9.]+$')
        echo "${copy##*/}, $loading: $seconds s to the first token"
    done
done
for copy in "$whole" "$work/for" "$work/used"; do
    sizes "${copy##*/}" "$copy" &
done
wait
