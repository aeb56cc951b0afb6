#!/usr/bin/env bash
# The one step of action.yml: installs fatbundle, writes annotations and the job summary, and fails where a check does.
set -euo pipefail
shopt -s globstar

# Without empty lines, and without the spaces and carriage returns around each.
lines() { sed -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' -e '/^$/d' <<<"$1"; }

# A glob that matches nothing stays as it is, so fatbundle reports it as a missing file.
paths=()
while read -r pattern; do
    mapfile -t matches < <(compgen -G "$pattern" | sort || true)
    paths+=("${matches[@]:-$pattern}")
done < <(lines "$INPUT_PATHS")

mapfile -t checks < <(lines "$INPUT_ARGUMENTS")
checks+=(${INPUT_RUNS_ON:+"--runs-on=$INPUT_RUNS_ON"} ${INPUT_CUDA_DRIVER:+"--cuda-driver=$INPUT_CUDA_DRIVER"})
checks+=(${INPUT_BASELINE:+"--baseline=$INPUT_BASELINE"})

folder=$(mktemp -d -p "$RUNNER_TEMP")
python3 -m pip install --quiet --disable-pip-version-check --target "$folder" "${INPUT_INSTALL:-$GITHUB_ACTION_PATH}"
echo "$folder/bin" >> "$GITHUB_PATH"

# After `--`, `verify` would read a link command, so a path that looks like an option gets a folder before it.
paths=("${paths[@]/#-/./-}")
worst=0

# report COMMAND OPTIONS...
report() {
    local status=0
    "$folder/bin/fatbundle" "$@" --format github "${paths[@]}" || status=$?
    worst=$((status > worst ? status : worst))
    summarise "$@"
}

# The status and the errors are those of the annotations.
summarise() {
    "$folder/bin/fatbundle" "$@" --format markdown "${paths[@]}" >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
    echo >> "$GITHUB_STEP_SUMMARY"
}

report verify "${checks[@]}"
summarise gpus
if [ -n "$INPUT_BUDGET" ]; then
    report size "--budget=$INPUT_BUDGET"
fi
exit "$worst"
