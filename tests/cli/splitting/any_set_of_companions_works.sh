# A library and both kinds of program find the images of whichever companions are there, and can be joined again.
. "$TESTS/common/splitting.sh"
for flags in -shared -pie -no-pie '-shared -Wl,-z,now' '-shared -nostartfiles'; do
    build $flags
    splits
    [ $(($(wc -c < original) - $(wc -c < $file))) -gt 500000 ] || fail "the host has kept its device code"
    takes_any_set
    equal "$(digests $file)" "$(digests original)"
    is_empty strip $file
    finds_with '80|90'
    joins
    equal "$(digests $file)" "$(digests original)"
    splits
    finds_with '80|90'
done

# The same input gives the same bytes, on any number of cores.
build -shared
fatbundle split $file --for sm_80 --for sm_90 -o first > /dev/null
taskset -c 0 fatbundle split $file --for sm_80 --for sm_90 --json -o new/second > report.json
diff -r first new/second
equal "$(json '[.schema, .host, .companions[0].gpus[0], .companions[1].path] | join(" ")' < report.json)" \
    '1 new/second/libmodules.so sm_80 new/second/sm90-libmodules_so.companion'
equal "$(cd first && echo libmodules* ./*.so*)" 'libmodules.so ./libmodules.so'
