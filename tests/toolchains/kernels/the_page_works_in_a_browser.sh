# In Chromium and Firefox, the treemap's figures equal the JSON's; zoom, search, regrouping and Back work; names stay
# text; and nothing is fetched.
page() { fatbundle size --by kernel --json --html $1.html "${@:2}" > $1.json; }
page two $T/cuda/cuda.o $T/hip/libkernels.so

mkdir folder
cp $T/cuda/cuda.o $T/hip/libkernels.so $T/env.sh folder
cp $T/cuda/cuda.o folder/copy.o
head -c 2000 $T/cuda/cuda.o > folder/cut.o
status 2 page folder folder
for grouping in target template; do
    status 2 eval "fatbundle size --by $grouping --json folder > folder-by-$grouping.json"
done

echo '.version 8.0' > alike.ptx
printf '.entry library_tensorop_half_precision_gemm_with_relu_tile_%s () { ret; }\n' 64 128 256 >> alike.ptx
page alike alike.ptx
printf '.version 8.0\n.entry </script><b> () { ret; }\n.entry <!--<script> () { ret; }\n' > '<i>&amp;.ptx'
page names '<i>&amp;.ptx'
seq 0 99999 | awk 'BEGIN { print ".version 8.0" } { printf ".entry _Z3k%02dILi%dEEvv() { ret; }\n", $1 % 100, $1 }' \
    > many.ptx
page many many.ptx

[ -d $TESTS/page/node_modules/puppeteer-core ] || npm ci --silent --prefix $TESTS/page
node $TESTS/page/browse.js chrome "$(command -v chromium)"
node $TESTS/page/browse.js firefox "$(command -v firefox-esr)"
