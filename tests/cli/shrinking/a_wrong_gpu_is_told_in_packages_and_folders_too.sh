# As for one file: a GPU on which nothing runs is a warning beside others, and an error alone.
mkdir dist
cp $T/cuda/cuda.o dist
tar cf dist.tar dist
for input in dist dist.tar; do
    status 0 fatbundle thin $input --for h100,v100 -o thin-$input
    says "cuda.o: none of its device code runs on sm_70"
    status 2 fatbundle thin $input --for v100 -o wrong-$input
    says "$input: none of its device code runs on sm_70" --force
done
absent wrong-dist.tar
absent wrong-dist

# One such file among others stays as it is.
fatbundle thin $T/cuda/cuda.o --for h100 -o dist/hopper.o
status 0 fatbundle thin dist --for a100 -o ampere
says "no device code runs on sm_80, but it stays as it is, in hopper.o"
cmp dist/hopper.o ampere/hopper.o
