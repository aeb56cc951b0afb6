# The options and tools that only Intel's LLVM has behave as there.
. "$TESTS/common/side_by_side.sh"
REAL=$INTEL/clang-offload-bundler SYCL=sycl-spir64-unknown-unknown
cp $T/sycl/{scale.o,scale-spirv.o,libscale.a} inputs
(
    cd inputs && ar rcs two.a scale.o x86_64.o scale-spirv.o
    mkdir temporary
)
same -type=o -unbundle -targets=$SYCL -input=scale.o -output=device.bc
cp theirs/device.bc inputs
symbols() { llvm-readelf-22 -p .tgtsym $1 2> /dev/null | sed -n 's/^\[.*\] *//p' | sort; }
bundle="-type=o -targets=$SYCL,$HOST -input=device.bc -input=x86_64.o -output=fat.o"
both $bundle
equal "$(symbols ours/fat.o)" "$(symbols theirs/fat.o)"
both $bundle -add-target-symbols-to-bundled-object=false
for side in ours theirs; do
    prints $SYCL llvm-readelf-22 -SW $side/fat.o
    never_says .tgtsym
done
same -type=ao -unbundle -targets=$SYCL -input=libscale.a -output=1
refused -type=ao -unbundle -targets=$SYCL -input=two.a -output=1
both -type=aoo -unbundle -targets=$SYCL -input=two.a -output=list -base-temp-dir=temporary
(cd theirs && xargs cat < list) > listed
test -s listed
(cd ours && xargs cat < list) | cmp - listed
equal "$(grep -c ^temporary/ ours/list)" 2
same -type=aoo -unbundle -targets=$SYCL -input=two.a -output=list -excluded-targets=$SYCL
same -type=aoo -unbundle -targets=sycl-spir64_gen-unknown-unknown -input=two.a -output=list -allow-missing-bundles
refused -type=aoo -unbundle -targets=sycl-spir64_gen-unknown-unknown -input=two.a -output=list
for input in "o -input=scale.o" "ao -input=two.a"; do
    same -check-section -targets=$SYCL -type=$input
    same -check-section -targets=$HOST -type=$input
    refused -check-section -targets=sycl-fpga_aocr-intel-unknown -type=$input
    both -list -type=$input
    equal "$(sort ours/stdout)" "$(sort theirs/stdout)"
done
REAL=$INTEL/clang-offload-extract
same $T/sycl/good
same -q --stem image $T/sycl/good.exe
refused $T/sycl/lost
refused missing
