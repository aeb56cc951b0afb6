# Our bundler refuses the arguments that each original refuses.
. "$TESTS/common/side_by_side.sh"
check() {
    two="-input=host.c -input=add.cl"
    refused -type=bc -targets=$HOST,$GPU -input=host.c -output=out
    refused -type=bc -targets=$HOST,$GPU $two
    refused -type=bc -targets=$HOST,$GPU -input=host.c -input=missing -output=out
    refused -type=bc -targets=$HOST,$GPU -input=host.c -inputs=add.cl -output=out
    refused -type=bc -targets=$HOST,$HOST $two -output=out
    refused -type=bc -targets=$GPU,$GPU:xnack+ $two -output=out
    refused -type=bc -targets=$GPU,openmp-x86_64-pc-linux-gnu $two -output=out
    refused -type=bc -targets=$HOST,cuda-nvptx64-nvidia-cuda--sm_70 $two -output=out
    refused -type=bc -targets=$HOST,openmp-foo-bar-baz-qux $two -output=out
    refused -type=a -targets=$HOST,$GPU $two -output=out
    refused -type=zip -targets=$HOST,$GPU $two -output=out
    refused -targets=$HOST,$GPU $two -output=out
    refused -type=bc -list -unbundle -input=host.c
    refused -type=bc -list -input=host.c -targets=$GPU
    refused -type=bc -unbundle -targets=$HOST,$GPU -input=host.c -output=out
    refused -type=bc -no-such-option
}
with_each_bundler check
