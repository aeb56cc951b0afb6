# The saving of `size --for` counts each copy and no hard link, says when it is unpacked, and is 0 where `thin` refuses.
saving() { fatbundle size --json "$@" | json .total.saving; }
bytes_in() { find $1 -type f -exec cat {} + | wc -c; }
mkdir copies links
cp $T/cuda/cuda.o copies/a.o
cp $T/cuda/cuda.o copies/b.o
fatbundle thin copies --for sm_80 -o thin
equal "$(saving copies --for sm_80)" $(($(bytes_in copies) - $(bytes_in thin)))
status 0 fatbundle size copies --for sm_80
never_says unpacked
# shellcheck disable=SC2154 # `status` sets it.
equal "$(sed -n '/^all 2 files/,$p' <<< "$said" | grep -c 'would save')" 1

cp $T/cuda/cuda.o links/a.o
ln links/a.o links/b.o
prints links/a.o fatbundle size links
says sm_80
equal "$(saving links --for sm_80)" "$(saving $T/cuda/cuda.o --for sm_80)"

tar czf copies.tgz copies
prints '%), unpacked' fatbundle size copies.tgz --for sm_80
says 'for the packed figure'
prints 'thinned, it would be' fatbundle size copies.tgz --for sm_80 --budget 1MB
never_says 'for the packed figure'

mkdir hip
cp $T/hip/libkernels.so hip
for path in hip hip/libkernels.so; do
    status 2 fatbundle thin $path --for gfx942 --dry-run
    prints 'would refuse it: none of its device code runs on gfx942' fatbundle size $path --for gfx942
    equal "$(saving $path --for gfx942)" 0
    equal "$(fatbundle size --json $path --for gfx942 | json '.paths[0].refused_by_thin')" true
    status 1 fatbundle size $path --for gfx942 --budget $(($(bytes_in hip) - 1))
done
