# The files of a store are alternatives. Each report shows them as one thing, in a folder and in a package alike.
. $TESTS/common/stores.sh
rocblas tree gfx90a gfx1100
tar cf tree.tar -C tree lib
make_wheel tree demo-1.0-py3-none-linux_x86_64.whl

for input in tree tree.tar ./*.whl; do
    passes $input --runs-on gfx90a,gfx1100 --require-target gfx1100
    equal "$(answers $input gfx90a,gfx1100,gfx942)" "native native no"
    finds gpu-unsupported $input --runs-on gfx942
    says "this store of 6 files has nothing for gfx942" "it has code for gfx1100, gfx90a"
    never_says .hsaco

    for command in gpus size; do
        prints "$STORE: a store of 6 files" fatbundle $command $input
        never_says .hsaco
        stores=$(fatbundle $command --json $input | json '.stores[] | "\(.files) \(.targets | join(" "))"')
        equal "$stores" "6 gfx1100 gfx90a"
    done
done

# A file whose name has no GPU is needed on all, so its gap stands out.
cp $T/stores/gfx90a.hsaco tree/$STORE/Transform.hsaco
finds gpu-unsupported tree --runs-on gfx1100
says Transform.hsaco
never_says TensileLibrary
prints "Transform.hsaco (no)" fatbundle gpus tree --gpu gfx1100
rm tree/$STORE/Transform.hsaco

# A name proves nothing: the content decides.
cp $T/stores/gfx90a.hsaco tree/$STORE/TensileLibrary_gfx942.co
status 1 fatbundle verify tree --runs-on gfx942
says TensileLibrary_gfx942.co
