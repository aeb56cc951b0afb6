#!/usr/bin/env bash
# usage: splitting.sh [PATTERN]
# Makes wheels of the installed PyTorch and its NVIDIA libraries, splits them for five groups of GPUs, and installs them
# with pip. With this GPU's companions, and with all, workload.py must give the same bits as before. With only another
# GPU's, each of its steps must fail. Only the distributions that match the pattern, such as `torch`, are split.
# Needs fatbundle on the path, pip and a C compiler.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/gpu/reference.sh
. "$here/reference.sh"
pattern=${1:-*}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 2
mkdir wheels dist logs

GPU_GROUPS=(sm_75 'sm_80,sm_86,sm_89' sm_90 sm_100 sm_120)
MOST_MS_WITH_ONE=2
MOST_MS_WITH_ALL=20
capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -n 1)
own=sm${capability/./}
[ "$own" = sm75 ] && foreign=sm120 || foreign=sm75

# split_wheel NAME: splits that distribution's wheel into dist/, for those of the groups that it has code for.
split_wheel() {
    local wheel groups=("${GPU_GROUPS[@]}") said unserved position excluded=()
    wheel=$(echo wheels/"$1"-*.whl)
    until said=$(fatbundle split "$wheel" "${groups[@]/#/--for=}" "${excluded[@]}" --optional -o dist 2>&1); do
        if [[ $said =~ ([^/]*):\ some\ of\ its\ device\ code\ cannot\ move ]]; then
            echo "whole: ${BASH_REMATCH[1]}, as some of its code cannot move"
            excluded+=("--exclude=${BASH_REMATCH[1]}")
            continue
        fi
        unserved=$(sed -n 's/.*none of the code that can move runs on \([^;]*\).*/\1/p' <<< "$said" | tr -d ' ')
        for position in "${!groups[@]}"; do
            [ "${groups[position]}" = "$unserved" ] || continue
            unset 'groups[position]'
            [ ${#groups[@]} = 0 ] || continue 2
        done
        mv "$wheel" dist
        if [[ $1 != torch && $said == *@(no device code|can move)* ]]; then
            echo "whole: $1: $(head -n 1 <<< "${said#*.whl: }")"
        else
            echo "WRONG: $1 was not split: ${said//$'\n'/; }"
        fi
        return
    done
    echo "split: $1 for ${#groups[@]} groups: $(grep -m 1 -o '[0-9.]* .iB  *the host.*' <<< "$said" | tr -s ' ')"
    grep -o '[^/]*: [^:]* stay in the host.*' <<< "$said" | sed 's/^/    /'
    rm "$wheel"
}

# install NAME EXTRA: installs a distribution with that extra, below the folder of that name.
install() {
    python3 -m pip install --quiet --disable-pip-version-check --no-index --find-links dist --no-compile \
        --ignore-installed --prefix "$work/$2" "$1[$2]" > "logs/$1.$2" 2>&1 ||
        echo "WRONG: pip does not install $1[$2]: $(tail -n 2 "logs/$1.$2" | tr '\n' ';')"
}

# prepare DIST_INFO: packs one distribution, splits it, and installs it three times.
prepare() {
    local name extra
    name=$(basename "$1" | cut -d- -f1)
    python3 "$here/repack.py" "$1" wheels || echo "WRONG: $name was not packed"
    # shellcheck disable=SC2053 # The pattern is meant to be one.
    if [[ $name == $pattern ]]; then split_wheel "$name"; else mv wheels/"$name"-*.whl dist; fi
    for extra in "$own" all "$foreign"; do
        install "$name" "$extra" &
    done
    wait
}

site_of() { dirname "$(find "$work/$1" -maxdepth 5 -name 'torch-*.dist-info')"; }

every_step_fails() {
    local failed steps expected
    run_workload "$(site_of "$foreign")" "$1" "logs/foreign.$1"
    failed=$(grep -c FAILED "logs/foreign.$1")
    steps=0
    if expected=$(reference "$1"); then steps=$(wc -l < "$expected"); fi
    if [ "$steps" -gt 0 ] && [ "$failed" = "$steps" ]; then
        echo "right: only $foreign, $1: all $steps steps fail; $(head -n 1 "logs/foreign.$1")"
    else
        echo "WRONG: only $foreign, $1: $failed of $steps steps fail: $(tail -n 2 "logs/foreign.$1.log" | tr '\n' ';')"
    fi
}

calls_with() { PYTHONPATH=$1 PYTHONDONTWRITEBYTECODE=1 python3 "$here/used/calls.py" run 2> /dev/null | sort; }

# no_call_is_wrong WHOLE: NVIDIA's libraries, which may overlook a failed launch, lack their companions.
no_call_is_wrong() {
    local same errors different verdict=WRONG
    cp -al "$(site_of "$foreign")" mixed
    rm -r mixed/torch
    cp -al "$(site_of "$own")/torch" mixed
    calls_with "$1" > logs/expected &
    calls_with "$work/mixed" > logs/actual
    wait
    same=$(comm -12 logs/expected logs/actual | grep -vc error)
    errors=$(grep -c error logs/actual)
    different=$(comm -13 logs/expected logs/actual | grep -vc error)
    if [ "$different" = 0 ] && [ $((same + errors)) -ge 200 ]; then verdict=right; fi
    echo "$verdict: without NVIDIA's companions, $same calls give the same bits, $errors fail, and $different differ"
    comm -13 logs/expected logs/actual | grep -v error
}

# starts_within EXTRA MILLISECONDS: holds the median of 21 runs of libtorch_cuda.so's loader to that time.
starts_within() {
    local library took on_cpu kib verdict=WRONG
    library=$(site_of "$1")/torch/lib/libtorch_cuda.so
    read -r took on_cpu kib < <(for _ in {1..21}; do ./loader_cost "$library"; done | sort -n | sed -n 11p)
    if [ -n "$took" ] && [ "${took%.*}" -lt "$2" ]; then verdict=right; fi
    echo "$verdict: $1: the loader takes $took ms ($on_cpu on the CPU) and $kib KiB; the aim is under $2 ms"
}

main() {
    local whole dist_info extra loading
    whole=$(whole_pytorch) || echo "WRONG: PyTorch was not copied"
    for loading in LAZY EAGER; do
        (reference $loading > /dev/null 2>&1 &)
    done

    for dist_info in "$whole"/*.dist-info; do
        prepare "$dist_info" &
    done
    wait
    for extra in "$own" all "$foreign"; do
        echo "installed after $SECONDS s: $extra: $(du -sm "$extra" | cut -f1) MiB," \
            "$(find "$extra" -name '*.companion' | wc -l) companions"
    done

    for loading in LAZY EAGER; do
        same_bits "only $own" "$(site_of "$own")" $loading &
        same_bits "all companions" "$(site_of all)" $loading &
        every_step_fails $loading &
    done
    wait

    no_call_is_wrong "$whole"
    cc -O2 "$here/loader_cost.c" -o loader_cost
    starts_within "$own" $MOST_MS_WITH_ONE
    starts_within all $MOST_MS_WITH_ALL
    echo "done after $SECONDS s"
}

main | tee logs/results
! grep -qE '^(WRONG|NOT RUN)' logs/results
