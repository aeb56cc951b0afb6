# The images of a concatenated entry count one by one, Tile IR is portable, and a lone image states its own GPU.
concatenated=$T/stores/concatenated.fatbin
equal "$(targets $concatenated | tr ' ' '\n' | sort | xargs)" \
    "compute_80 compute_90 sm_100f sm_120 sm_80 sm_89 sm_90"
equal "$(answers $concatenated a100,h100,b200,t4)" "native native native no"
fatbundle thin $concatenated --for h100,b200 -o thin.fatbin
smaller thin.fatbin $concatenated
equal "$(digests thin.fatbin)" "$(digests $concatenated --target sm_90 --target sm_100f)"

kinds() { fatbundle list --json $1 | json '[.files[].images[].kind] | unique | join(" ")'; }
passes $T/stores/tile.o --runs-on h100
fatbundle thin $T/stores/tile.o --for h100 --keep-portable -o portable.o
equal "$(kinds portable.o)" "cubin ptx tile-ir"

equal "$(targets $T/stores/{sm_100a.cubin,gfx1100.hsaco})" "sm_100a gfx1100"
passes $T/stores/sm_90.cubin --require-target sm_90
