# Our bundler treats objects and archives as each original does.
. "$TESTS/common/side_by_side.sh"
check() {
    for host in x86_64.obj x86_64.o; do
        both -type=o -targets=$GPU,$HOST,openmp-nvptx64-nvidia-cuda--sm_70 -input=lto.o -input=$host -input=add.cl \
            -output=fat.o
        equal "$(sections ours/fat.o | sort)" "$(sections theirs/fat.o | sort)"
        fatbundle diff ours/fat.o theirs/fat.o
        cp theirs/fat.o inputs/first.o
        cp ours/fat.o inputs/second.o
        for object in first.o second.o; do
            both -type=o -unbundle -targets=$HOST,$GPU -input=$object -output=host -output=image
            cmp ours/image theirs/image
            equal "$(sections ours/host)" "$(sections theirs/host)"
            same -type=o -list -input=$object
        done
    done
    both -type=o -targets=$HOST,$GPU -input=x86_64.o -input=add.cl -output=out -###
    absent ours/out
    (
        cd inputs && rm -f lib.a thin.a
        ar rcs lib.a first.o x86_64.o host.c second.o
        ar rcsT thin.a first.o second.o
    )
    for library in lib.a thin.a; do
        same -type=a -unbundle -targets=$GPU:xnack+ -input=$library -output=1.a -check-input-archive
        same -type=a -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=$library -output=1.a -allow-missing-bundles
        refused -type=a -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx906 -input=$library -output=1.a
    done
}
with_each_bundler check
