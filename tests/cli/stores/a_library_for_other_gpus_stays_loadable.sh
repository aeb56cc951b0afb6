# Of libraries that were built once for each GPU, one is enough. The others lose their code, and still load.
. $TESTS/common/stores.sh
mkdir -p tree/sm90 tree/sm100
library_of tree/sm90/ops.so $T/stores/sm_90.cubin
library_of tree/sm100/ops.so $T/stores/sm_100a.cubin
passes tree --runs-on h100,b200
finds gpu-unsupported tree --runs-on a100

prints "so it was dropped, in sm100/ops.so" fatbundle thin tree --for h100 -o thin
is_empty targets thin/sm100/ops.so
is_empty env LD_PRELOAD=$PWD/thin/sm100/ops.so true
passes thin --runs-on h100
status 1 fatbundle verify thin --runs-on b200
