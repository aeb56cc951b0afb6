# A store that lacks a named GPU gets a warning, and still fails after it was thinned.
. $TESTS/common/stores.sh
mkdir -p tree/one tree/two
for gpu in 80 90; do cp $T/stores/sm_$gpu.cubin tree/one/g_sm$gpu.cubin; done
for gpu in 80 86; do cp $T/stores/sm_$gpu.cubin tree/two/a_sm$gpu.cubin; done
finds gpu-unsupported tree --runs-on h100
prints "nothing for sm_90; its smallest file stays" fatbundle thin tree --for h100 -o thin
equal "$(files_in thin)" "a_sm80.cubin g_sm90.cubin"
finds gpu-unsupported thin --runs-on h100

prints "this store has nothing for sm_100" fatbundle thin tree/one --for h100,b200 -o one
equal "$(files_in one)" g_sm90.cubin
