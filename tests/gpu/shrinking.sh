#!/usr/bin/env bash
# usage: shrinking.sh SITE_PACKAGES COMMAND...
# Thins copies of PyTorch and its NVIDIA libraries for this machine's GPU. The command, a Python program that prints
# digests of its results, must print the same with each copy, under lazy and eager loading. Needs fatbundle on the path.
set -euo pipefail
packages=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/whole"
cp -a "$packages"/{torch,nvidia} "$work/whole"
fatbundle thin "$work/whole" --for native -o "$work/thinned"
fatbundle thin "$work/whole" --for native --recompress -o "$work/recompressed" | tail -n 2

for copy in whole thinned recompressed; do
    echo "$copy: $(du -sm "$work/$copy" | cut -f1) MiB"
    for loading in LAZY EAGER; do
        CUDA_MODULE_LOADING=$loading PYTHONPATH=$work/$copy "$@" > "$work/$copy.$loading"
        cmp "$work/whole.$loading" "$work/$copy.$loading"
        if grep FAILED "$work/$copy.$loading"; then exit 1; fi
        echo "right: $(wc -l < "$work/$copy.$loading") lines are the same with $loading loading"
    done
done
fatbundle size "$work/recompressed"
