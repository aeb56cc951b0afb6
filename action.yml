name: fatbundle
description: Check that the GPU code in a package is whole, runs on the GPUs that you name, and fits a budget
branding:
  icon: cpu
  color: blue

inputs:
  paths:
    description: Packages, folders or files. One path or glob on each line
    default: dist/*.whl
  runs-on:
    description: The GPUs that the code must run on, such as sm_80,sm_90,gfx90a
    default: ""
  cuda-driver:
    description: The oldest CUDA driver that it must run with, such as 12.4
    default: ""
  baseline:
    description: A file that lists the findings which you accept, as `fatbundle verify --update-baseline` writes it
    default: ""
  budget:
    description: The most that each path may weigh, such as 100MB
    default: ""
  arguments:
    description: Further arguments of `fatbundle verify`, such as --strict. One on each line
    default: ""
  install:
    description: What pip installs, such as the path of a fatbundle wheel. Empty builds this revision from source
    default: ""

runs:
  using: composite
  steps:
    # The inputs pass through the environment, so that none is read as shell code.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/check.sh"
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_RUNS_ON: ${{ inputs.runs-on }}
        INPUT_CUDA_DRIVER: ${{ inputs.cuda-driver }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_INSTALL: ${{ inputs.install }}
