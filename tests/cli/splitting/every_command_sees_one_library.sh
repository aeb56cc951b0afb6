# A host with its companions reads as the library that it was, named or in a folder. `verify` names what is missing.
mkdir whole
cp $T/hip/libkernels.so whole
fatbundle split whole/libkernels.so --for gfx90a --for gfx1100 -o out > /dev/null
for path in out/libkernels.so out; do
    equal "$(digests $path)" "$(digests whole)"
    equal "$(answers $path gfx90a,gfx1100,gfx942)" 'native native no'
    passes $path --runs-on gfx90a,gfx1100
    equal "$(fatbundle kernels $path | grep -c kernel_a)" "$(fatbundle kernels whole | grep -c kernel_a)"
    rm -rf images
    fatbundle extract $path -o images > /dev/null
    equal "$(file_digests $(find images -name '*.hsaco'))" "$(digests whole)"
    status 0 fatbundle size $path
    says 'all 3 files' 'gfx90a        2 ' 'gfx1100       2 '
done
status 0 fatbundle diff whole/libkernels.so out/libkernels.so
never_says lost
prints gfx90a fatbundle list out/gfx90a-libkernels_so.companion
status 2 fatbundle replace out/libkernels.so --index 1 --image "gfx90a=$(find images -name '1-*')" -o never
says 'repair --from'
prints 'it was split, and stays as it is' fatbundle thin out --for gfx90a -o thinned
diff -r out thinned
status 0 fatbundle size out --for gfx90a

rm out/gfx90a-*
finds companion-missing out
says gfx90a-libkernels_so.companion
equal "$(answers out gfx90a,gfx1100)" 'unknown native'
for command in list 'list --json' gpus kernels 'extract -o some'; do
    status 0 fatbundle $command out/libkernels.so
    says gfx90a-libkernels_so.companion 'this companion is not there'
done
status 2 fatbundle repair out/libkernels.so --from out -o never
says 'lacks gfx90a-libkernels_so.companion'

fatbundle split whole/libkernels.so --for gfx90a --for gfx1100 --optional -o out > /dev/null
rm out/gfx90a-*
passes out --runs-on gfx1100
says 'note[companion-missing]' gfx90a-libkernels_so.companion
finds companion-missing out --runs-on gfx90a
says 'its code for gfx90a'
rm out/gfx1100-*
finds companion-missing out/libkernels.so
never_says device-code-removed
equal "$(answers out gfx90a,gfx1100)" 'no no'
prints 'this companion is not there' fatbundle gpus out
