# The commands in the manual's `console shipped` blocks print what is shown there.
ln -s $TOOLCHAINS/corpus/curand/*.whl curand.whl
ln -s $TOOLCHAINS/curand/nvidia/curand/lib old
for document in $(cd $T/.. && grep -l '^```console shipped$' README.md docs/*.md); do
    follow_manual $document "console shipped" $PWD/{curand.whl,old} $TOOLCHAINS/corpus/curand/*.whl \
        $TOOLCHAINS/corpus/curand/unpacked/nvidia/cu13/lib/libcurand.so.10
done
