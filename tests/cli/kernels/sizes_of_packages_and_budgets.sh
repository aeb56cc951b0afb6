# A package has its own size beside that of its files, a copy counts once, and a budget applies to the package.
mkdir -p release/lib
cp $T/cuda/cuda.o $T/hip/kernel.o release/lib
cp $T/hip/kernel.o release/lib/same.o
echo text > release/README
tar czf release.tgz -C release .
packed=$(wc -c < release.tgz)
total() { fatbundle size --json "${@:2}" | json '.total | to_entries[] | select(.key == $key).value' key="$1"; }
equal "$(total size release.tgz)" "$(cat $T/cuda/cuda.o $T/hip/kernel.o | wc -c)"
equal "$(total on_disk release.tgz) $(total packed release.tgz)" "$(cat release/README release/lib/* | wc -c) $packed"
equal "$(total device release) $(total packed release)" "$(total device release.tgz) null"
prints "below the budget" fatbundle size release.tgz --budget $packed
status 1 fatbundle size release.tgz --budget $((packed - 1))
says "1 B over the budget"
status 1 fatbundle size release --budget "$packed" --format github
says "::error file=release,title=over budget::"
status 0 fatbundle size release --budget '1.5 mib'
status 2 fatbundle size release --budget much

# The gfx1100 image takes one page in each copy. CUDA's images stay, as no NVIDIA GPU is named.
equal "$(total saving release.tgz --for mi250)" 8192
prints "would save 8.0 KiB" fatbundle size release.tgz --for gfx90a

cp $T/hip/kernel.o 'a|<b>.o'
prints "| \`a\\|<b>.o\` |" fatbundle size 'a|<b>.o' --by file --format markdown
prints "solverMIC.o beside it" fatbundle size $T/mic/solver.o
equal "$(total size $T/mic/solver.o $T/mic/solverMIC.o)" "$(cat $T/mic/solver.o $T/mic/solverMIC.o | wc -c)"
status 2 fatbundle size 'a|<b>.o' --html 'a|<b>.o'
cmp $T/hip/kernel.o 'a|<b>.o'
