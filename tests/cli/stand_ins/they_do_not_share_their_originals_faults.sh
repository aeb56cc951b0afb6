# The stand-ins refuse or handle the input that their originals mishandle.
. "$TESTS/common/stand_in_names.sh"
head -c 200 $T/containers/plain.bundle > cut.bundle
status 1 $bundler -type=bc -list -input=cut.bundle
says offset
head -c 900 $T/sycl/scale.o > cut.o
status 1 $bundler -type=o -unbundle -targets=$GPU -input=cut.o -output=out -allow-missing-bundles
cp $T/containers/v3.bundle wrong
flip wrong 25
status 1 $bundler -type=bc -unbundle -targets=$GPU -input=wrong -output=out
says hash
status 1 $bundler -type=bc -unbundle -targets=$HOST,$GPU -input=$T/containers/plain.bundle -output=out -output=./out
absent out
prints gfx90a $bundler -type=o -list -input=$T/hip/libkernels.so
prints sycl-spir64 $bundler -type=a -list -input=$T/sycl/libscale.a

cp $T/host/x86_64.o x.o
for image in $SRC/add.cl $SRC/host.c; do
    $bundler -type=o -targets=$HOST,$GPU -input=x.o -input=$image -output=x.o
done
$bundler -type=o -unbundle -targets=$HOST,$GPU -input=x.o -output=x.o -output=image
cmp image $SRC/host.c
prints triple nm x.o

cat $T/containers/v2.bundle $T/hip/kernel.hipfb > row
$bundler -type=bc -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx1100 -input=row -output=image
equal "$(file_digests image)" "$(digests $T/hip/kernel.hipfb --target gfx1100)"
status 1 tools/llvm-offload-binary $T/containers/two.offload --image=file=out,arch=gfx906
says gfx90a
status 1 tools/llvm-offload-binary -o out --image=file=x.o,triple=t,kind=hpi
absent out
