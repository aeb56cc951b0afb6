# A bundle of only the host has that one entry, in every type of file, and gives the host back.
. "$TESTS/common/side_by_side.sh"
alone() {
    same -type=bc -targets=$HOST -input=add.spv -output=out
    same -type=i -targets=$HOST -input=host.c -output=out
    for host in x86_64.o x86_64.obj; do
        both -type=o -targets=$HOST -input=$host -output=out
        equal "$(sections ours/out)" "$(sections theirs/out)"
        prints host-x86_64 $REAL -type=o -list -input=ours/out
        fatbundle clang-offload-bundler -type=o -targets=$HOST -input=ours/out -output=again
        equal "$(sections again)" "$(sections theirs/out)"
        fatbundle clang-offload-bundler -type=o -unbundle -targets=$HOST -input=again -output=back
        equal "$(sections back)" "$(sections inputs/$host)"
    done
}
with_each_bundler alone
