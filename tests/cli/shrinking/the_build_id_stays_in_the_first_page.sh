# A core dump holds only a file's first page, so the notes and the table that leads to them stay in it.
. "$TESTS/common/linked_files.sh"
notes_in_first_page() {
    head -c 4096 "$1" > page
    readelf -nW page 2> /dev/null | grep -E 'Build ID|ABI:|Properties' || true
}
keeps_its_notes() {
    notes_in_first_page original | grep -q 'Build ID'
    equal "$(notes_in_first_page "$1")" "$(notes_in_first_page original)"
}

# One hole, and then more than the first page has headers for.
for count in 1 150; do
    mapfile -t lines < <(seq -f 'hidden h%g, 20000, 100' $count)
    layout 'module first, 300000, 20000' "${lines[@]}"
    for kind in -shared -pie -no-pie; do
        build -Wl,--build-id $kind
        thins 300000
        keeps_its_notes $file
        survives strip
        strip $file
        keeps_its_notes $file
    done
done

# A module that outgrows its section, a side library and embedded kernels each add segments.
layout 'module first, 8, 8'
build -Wl,--build-id -shared
head -c 50000 /dev/zero | cat sm_90.cubin - > large.cubin
fatbundle replace $file --image sm_90=large.cubin -o $file
keeps_its_notes $file
./app > /dev/null

cp $T/sycl/lost original
for option in '' --embed; do
    fatbundle repair original --from $T/sycl/good $option -o repaired
    keeps_its_notes repaired
done
