# Links to the stand-ins in tools/, and two target ids.
fatbundle links tools
# shellcheck disable=SC2034 # The tests read it.
bundler=tools/clang-offload-bundler
# shellcheck disable=SC2034 # The tests read them.
HOST=host-x86_64-unknown-linux-gnu GPU=hip-amdgcn-amd-amdhsa--gfx90a
