# Our bundler compresses when and as each original does, and each reads the other's output.
. "$TESTS/common/side_by_side.sh"
check() {
    compresses_alike() {
        both -type=$type -targets=$HOST,$GPU -input=host.c -input=add.cl -output=out "$@"
        cmp -n 8 theirs/out ours/out
        cp ours/out inputs/by-us
        cp theirs/out inputs/by-them
        for bundle in by-us by-them; do
            same -type=$type -unbundle -targets=$GPU -input=$bundle -output=1
            cmp ours/1 inputs/add.cl
        done
    }
    for type in bc i; do
        compresses_alike -compress -compression-level=9 -verbose
        OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=1 compresses_alike
        OFFLOAD_BUNDLER_COMPRESS=1 compresses_alike -compress=false
        OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_IGNORE_ENV_VAR=1 compresses_alike
        COMPRESSED_BUNDLE_FORMAT_VERSION=2 compresses_alike -compress
        [ $FATBUNDLE_DIALECT = llvm19 ] || COMPRESSED_BUNDLE_FORMAT_VERSION=3 compresses_alike -compress
    done
}
with_each_bundler check
