# LLVM's and Intel's bundlers read what we pack for every host, and we read what they pack.
image=$T/images/add.spv
for host in x86_64.o i386.o ppc32.o s390x.o x86_64.obj bigobj.obj; do
    for case in $LLVM/bin=hip-amdgcn-amd-amdhsa--gfx90a $LLVM19/bin=hip-amdgcn-amd-amdhsa--gfx90a \
        $LLVM/bin=openmp-x86_64-pc-linux-gnu $INTEL=sycl-spir64-unknown-unknown; do
        bundler=${case%=*}/clang-offload-bundler id=${case#*=}
        fatbundle pack $T/host/$host --image $id=$image --force -o ours
        own=$(fatbundle clang-offload-bundler -list -type=o -input=ours | grep ^host- | sed 's/-$//')
        $bundler -unbundle -type=o -targets=$own,$id -input=ours -output=host -output=image
        cmp image $image
        prints triple llvm-nm-22 host
        $bundler -type=o -targets=$own,$id -input=$T/host/$host -input=$image -output=theirs
        equal "$(digests theirs)" "$(file_digests $image)"
    done
done
for version in 1 2 3; do
    fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=$LLVM/bin/llvm-tblgen --compress --compress-version $version \
        --force -o packed
    for tools in $LLVM/bin $INTEL $([ $version = 3 ] || echo $LLVM19/bin); do
        $tools/clang-offload-bundler -unbundle -type=bc -targets=hip-amdgcn-amd-amdhsa--gfx90a -input=packed \
            -output=image
        cmp image $LLVM/bin/llvm-tblgen
    done
done
