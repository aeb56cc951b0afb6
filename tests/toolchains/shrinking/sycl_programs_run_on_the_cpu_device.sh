# Linked SYCL programs and libraries run after thinning, recompressing and growing, and Intel's tool finds what stays.
scale -fsycl-targets=spir64_x86_64,spir64
sycl_link -fsycl-targets=spir64_x86_64,spir64 main.o scale.o -o vendor
fatbundle wrap --from vendor -o images.o
plain_link -fuse-ld=lld -no-pie main.o scale.o images.o -o fixed
plain_link -fuse-ld=mold -shared scale.o images.o -o shared
cp shared libscale.so
g++ main.o -L. -lscale -Wl,-rpath,"$PWD":$DPCPP/lib -o user
for case in vendor:app:app fixed:app:app shared:libscale.so:user; do
    IFS=: read -r original file program <<< "$case"
    for kept in spir64_x86_64 spir64; do
        fatbundle thin $original --keep $kept -o $file
        equal "$(digests $file)" "$(digests $original --target $kept)"
        prints sum=14850 ./$program
        passes $file
    done
    smaller $file $original
    rm -f image.*
    $INTEL/clang-offload-extract -q --stem=image $file
    equal "$(file_digests image.*)" "$(digests $file)"
    fatbundle thin $file --recompress -o $file
    strip $file
    prints sum=14850 ./$program
done

# The same kernel with many names for the debugger.
fatbundle thin vendor --keep spir64 -o small
fatbundle extract small -o parts
spirv-dis --raw-id parts/*.spv | awk '/OpName|OpDecorate/ && !done++ {
    for (i = 0; i < 3000; i++) print "OpName %1 \"a long name that makes the image larger\"" } 1' > large.txt
spirv-as --preserve-numeric-ids --target-env spv1.4 large.txt -o large.spv
fatbundle replace small --image spir64=large.spv -o app
smaller vendor app
prints sum=14850 ./app

with_windows_runtime
fatbundle thin $T/sycl/good.exe --recompress -o good.exe
prints '1 kernels' wine good.exe
