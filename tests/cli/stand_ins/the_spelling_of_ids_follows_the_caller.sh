# Target ids are spelled as the compiler that calls the stand-in expects.
. "$TESTS/common/stand_in_names.sh"
stored() {
    "$@" -type=bc -targets=$HOST,openmp-nvptx64-nvidia-cuda--sm_70 -inputs=/dev/null,/dev/null -output=out
    $bundler -type=bc -list -input=out | xargs
}
equal "$(stored $bundler)" "$HOST- openmp-nvptx64-nvidia-cuda-unknown-sm_70"
ln -s "$(command -v fatbundle)" clang-offload-bundler-19
equal "$(stored ./clang-offload-bundler-19)" "$HOST- openmp-nvptx64-nvidia-cuda--sm_70"
equal "$(FATBUNDLE_DIALECT=intel stored $bundler)" "$HOST openmp-nvptx64-nvidia-cuda--sm_70"
cp "$(command -v bash)" icpx
equal "$(stored ./icpx -c '"$@"; exit' - $bundler)" "$HOST openmp-nvptx64-nvidia-cuda--sm_70"
