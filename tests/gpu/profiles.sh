#!/usr/bin/env bash
# usage: profiles.sh FOLDER
# Records testdata/src/used.cu with PyTorch's profiler and with Nsight Compute, which gives testdata/profiles/. Then
# checks that the library, thinned by each profile, runs what was recorded and fails on anything else.
set -uo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)/testdata/src/used.cu
mkdir -p "$1"
cd "$1" || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

nvcc -shared -Xcompiler -fPIC -arch=native "$source" -o "$work/libused.so"
call() { "${@:3}" python3 -c 'import ctypes, sys; print(ctypes.CDLL(sys.argv[1])[sys.argv[2]]())' "$work/$1" "$2"; }

python3 - "$work/libused.so" << 'END'
import ctypes, sys, torch
with torch.profiler.profile() as profile:
    torch.ones(4, device="cuda")
    ctypes.CDLL(sys.argv[1]).launch()
profile.export_chrome_trace("torch.json")
END
call libused.so launch ncu --csv --metrics gpu__time_duration.sum > ncu.csv
call libused.so launch ncu --csv --page raw --metrics gpu__time_duration.sum --print-kernel-base mangled > ncu-raw.csv
call libused.so launch ncu --csv --print-summary per-kernel --metrics gpu__time_duration.sum > ncu-summary.csv

for profile in torch.json ncu*.csv; do
    rm -f "$work/slim.so"
    fatbundle thin "$work/libused.so" --for native --used "$profile" -o "$work/slim.so" | grep cubins
    results="$(call slim.so launch) $(call slim.so launch_more)"
    # Drivers report a trap as error 715 or 719.
    if [[ $results == '12 -71'[59] ]]; then echo "right: $profile"; else echo "WRONG: $profile: $results"; fi
done
