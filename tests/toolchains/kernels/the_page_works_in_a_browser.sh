# In Chromium, the treemap's totals equal the JSON's, zoom and search work, names stay text, and nothing is fetched.
page() { fatbundle size --by kernel --json --html $1.html "${@:2}" > $1.json; }
page two $T/cuda/cuda.o $T/hip/libkernels.so
printf '.version 8.0\n.entry </script><b> () { ret; }\n.entry <!--<script> () { ret; }\n' > '<i>&amp;.ptx'
page names '<i>&amp;.ptx'
seq 0 99999 | awk 'BEGIN { print ".version 8.0" } { printf ".entry _Z3k%02dILi%dEEvv() { ret; }\n", $1 % 100, $1 }' \
    > many.ptx
page many many.ptx
[ -d $TESTS/page/node_modules ] || npm ci --silent --prefix $TESTS/page
node $TESTS/page/browse.js "$(command -v chromium)"
