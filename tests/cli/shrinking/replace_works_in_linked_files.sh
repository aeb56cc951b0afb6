# `replace` takes a smaller or a larger image in a linked file. A module that cannot move cannot grow.
. "$TESTS/common/linked_files.sh"
{
    cat sm_90.cubin
    head -c 900000 /dev/zero | tr '\0' x
} > large.cubin
others() { grep -v '^module1 sm_90' "$1"; }
for flags in -shared -pie -no-pie; do
    build $flags
    for image in large.cubin sm_90.cubin large.cubin; do
        fatbundle replace $file --image sm_90=$image --index 3 -o $file
        equal "$(digests $file --index 3)" "$(file_digests $image)"
        cp $file replaced
        for tool in true strip; do
            $tool $file
            ./app > after
            equal "$(others after)" "$(others before)"
            grep -q '^module1 sm_90' after
        done
        cp replaced $file
    done
    [ $(($(wc -c < $file) - $(wc -c < original))) -lt 930000 ] || fail "the old place was not given back"
    ./app > before
    fatbundle thin $file --for sm_90 -o $file
    finds_only_sm_90
done
status 2 fatbundle replace original --image sm_90=large.cubin --index 7 -o never
says 'cannot move' "among the host's own data"
absent never
