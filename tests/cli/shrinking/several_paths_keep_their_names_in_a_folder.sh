# Each result keeps its name in the output folder, one failure stops no other path, and no result replaces another.
mkdir -p a b/tree
cp $T/cuda/cuda.o a/one.o
cp $T/cuda/cuda.o b/one.o
cp $T/cuda/cuda.o b/tree/two.o
fatbundle thin a/one.o --for h100 -o expected.o

status 2 fatbundle thin a/one.o missing.o b/tree --for h100 -o out
says missing.o
cmp out/one.o expected.o
cmp out/tree/two.o expected.o
fatbundle thin a/one.o --for h100 -o new/
cmp new/one.o expected.o

status 2 fatbundle thin a/one.o b/one.o --for h100 -o never
says "two results"
absent never
status 2 fatbundle thin a/one.o b/tree --for h100 -o expected.o
says "must be a folder"
ln -s ../one.o b/tree/other.o
ln -s ../a/one.o b/other.o
status 2 fatbundle thin b/tree/other.o a/one.o --for h100 -o b
says "would replace the input"
cmp a/one.o $T/cuda/cuda.o

status 2 fatbundle thin a/one.o --for h100 --json -o -
says "standard output"
{ fatbundle thin a/one.o missing.o --for h100 --dry-run --json || true; } > report.json
equal "$(json '[.paths[] | [.output, .after, (.errors | length)]] | tojson' < report.json)" \
    "[[null,$(wc -c < expected.o),0],[null,null,1]]"
