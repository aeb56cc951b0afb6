# Programs and libraries lose the freed pages, of hidden fatbins too, whatever their relocations and page size.
. "$TESTS/common/linked_files.sh"
for flags in -pie -no-pie -shared '-shared -Wl,-z,max-page-size=2097152' '-shared -Wl,-z,noseparate-code'; do
    build $flags
    thins 1150000
    survives strip
    equal "$(targets $file)" "sm_90 sm_90 sm_90 sm_90 sm_90"
    equal "$(digests $file)" "$(digests original --target sm_90)"
    fatbundle thin original --for h100 -o other
    cmp $file other
done
test -x other
status 0 fatbundle thin original --for sm_90 --dry-run -o never
says 'would save 1.'
absent never
