# For every file type, our bundler writes and reads the bytes that each original does.
. "$TESTS/common/side_by_side.sh"
check() {
    ids=$HOST,$GPU:xnack+,openmp-x86_64-pc-linux-gnu,openmp-nvptx64-nvidia-cuda--sm_70
    ids+=,hip-amdgcn-amd-amdhsa-unknown-gfx906
    for type in i ii cui hipi d ll s bc gch ast o; do
        same -type=$type -targets=$ids -input=host.c -input=add.cl -input=empty -input=/dev/null -input=add.spv \
            -output=out
        cp theirs/out inputs/bundle
        same -type=$type -unbundle -targets=$ids -input=bundle -output=1 -output=2 -output=3 -output=4 -output=5
        both -type=$type -list -input=bundle
        equal "$(sort ours/stdout)" "$(sort theirs/stdout)"
        same --type $type --unbundle --targets $GPU:sramecc+:xnack+ --input bundle --output -
        same -type=$type -unbundle -targets=$HOST,$GPU -input=bundle -output=1 -output=2 -allow-missing-bundles
        same -type=$type -unbundle -targets=$HOST,$GPU -input=host.c -output=1 -output=2 -allow-missing-bundles
        refused -type=$type -unbundle -targets=$GPU:xnack- -input=bundle -output=1
    done
    same -type=o -bundle-align=4096 -targets=$HOST,$GPU -inputs=/dev/null,add.spv -outputs=-
    same -type=bc -targets=$GPU,hipv4-amdgcn-amd-amdhsa--gfx906 -input=- -input=add.spv -output=out -verbose=false
    cp theirs/out inputs/bundle
    same -type=bc -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=bundle -output=1
    same -type=bc -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx90a -hip-openmp-compatible -input=bundle -output=1
    refused -type=bc -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx90a -input=bundle -output=1
    echo "-type=ll '-targets=$HOST,$GPU' -input=host.c -input=add.cl" > inputs/arguments
    same @arguments -output=out
}
with_each_bundler check
