# TensorRT needs the builder's resource for its GPU, and no library may lose one that it is linked to.
. $TESTS/common/stores.sh
mkdir tree
resource() { echo "int for_$1;" | cc -shared -fPIC -x c - -o tree/libnvinfer_builder_resource_$1.so.10.13; }
resource sm75
resource sm80
library_of tree/libnvinfer.so.10 $T/stores/sm_90.cubin
cp $T/stores/sm_90.cubin tree/plugin_sm90.cubin
finds gpu-unsupported tree --runs-on h100
says "this store of 2 files has nothing for sm_90"
[ "$(answers tree h100)" != native ] || fail "gpus does not see the gap"

resource sm90
passes tree --runs-on h100
echo 'int main(void) { return 0; }' |
    cc -x c - -o tree/user -Wl,--no-as-needed -Ltree -l:libnvinfer_builder_resource_sm75.so.10.13
prints "is linked to it" fatbundle thin tree --for h100 -o thin
absent thin/libnvinfer_builder_resource_sm80.so.10.13
LD_LIBRARY_PATH=thin thin/user
passes thin --runs-on h100
