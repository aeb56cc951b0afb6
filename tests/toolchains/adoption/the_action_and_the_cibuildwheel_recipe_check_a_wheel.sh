# The commands of action.yml and of the recipes in the manual pass a good wheel, and fail one that lacks a GPU.
. $TESTS/common/release.sh
mkdir tools
cp $RELEASE/*manylinux*.whl tools
export GITHUB_ACTION_PATH=$T/.. RUNNER_TEMP=$PWD GITHUB_PATH=path.txt GITHUB_STEP_SUMMARY=summary.md

# action WITH: runs the step as a runner would, given the inputs as JSON.
action() {
    local settings
    rm -f summary.md
    settings=$(yq -r --argjson with "$1" --arg wheel tools/*.whl '
        ((.inputs | map_values(.default)) + {install: $wheel} + $with) as $inputs | .runs.steps[0].env | to_entries[] |
        "export \(.key)=\($inputs[.value | capture("inputs.(?<name>[a-z-]+)").name] | strings | @sh)"' $T/../action.yml)
    bash -eo pipefail -c "$settings; $(yq -r '.runs.steps[0].run' $T/../action.yml)"
}

demo_wheel $T/cuda/cuda.o
status 0 action "$(blocks docs/install.md yaml | yq -c '.steps[-1].with')"
never_says ::error
grep -qF '| sm\_90 | native |' summary.md
grep -q 'below the budget' summary.md
test -x "$(cat path.txt)/fatbundle"
status 1 action '{"runs-on": "sm_70, sm_90"}'
says "::error " sm_70
grep -qF 'nothing in it runs on sm\_70' summary.md
status 2 action '{"runs-on": "sm_70, sm_90", "baseline": "our gaps.toml"}'
says "no such baseline"
fatbundle verify dist/*.whl --runs-on sm_70 --baseline 'our gaps.toml' --update-baseline
status 0 action '{"runs-on": "sm_70, sm_90", "baseline": "our gaps.toml"}'
never_says ::error
grep -qF 'accepted: ' summary.md
status 1 action '{"runs-on": "sm_70, sm_75", "baseline": "our gaps.toml"}'
says "::error " sm_75
status 1 action '{"budget": "1kB", "arguments": "--exclude\r\n*.txt\r\n"}'
says "over budget"
status 2 action '{"paths": "dist/*.whl\nnothing/*.whl"}'
says 'nothing/*.whl'
mv dist/*.whl './-a b; touch made.whl'
status 0 action '{"paths": "-a b; touch made.whl\r\n\r\n"}'
absent made.whl

blocks docs/install.md toml > pyproject.toml
prints manylinux_x86_64 $TOOLCHAINS/wheel-tools/bin/cibuildwheel --platform linux --print-build-identifiers
option() { tomlq -r ".tool.cibuildwheel.\"$1\" | [.] | flatten | join(\" && \")" pyproject.toml; }
python3 -m venv venv
PATH=$PWD/venv/bin:$PATH
pip install -q "$(option audit-requires)"
equal "$(command -v fatbundle)" $PWD/venv/bin/fatbundle
audit=$(option audit-command)
demo_wheel $T/cuda/cuda.o
status 0 sh -c "${audit//\{wheel\}/$(echo dist/*.whl)}"
fatbundle thin $T/cuda/cuda.o --drop sm_80 -o newer.o
demo_wheel newer.o
status 1 sh -c "${audit//\{wheel\}/$(echo dist/*.whl)}"
says sm_80
