#!/usr/bin/env bash
# Compares `repair` and g++ with nvcc's link on this machine's NVIDIA GPU, for 40 generated programs of several
# libraries. Needs nvcc, g++, python3 and fatbundle on the path. Arguments: [FIRST-SEED [COUNT]].
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)

GPU=sm_$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sed -n '1s/\.//p')
export GPU PYTHONDONTWRITEBYTECODE=1
python3 "$tests/programs/compare.py" cuda "${1:-1}" "${2:-40}" --jobs "$(nproc)" ${OUT:+--keep "$OUT"}
