# Our packager writes and reads the bytes that each original does.
. "$TESTS/common/side_by_side.sh"
cp inputs/add.cl inputs/a.s
cp inputs/add.cl inputs/a.cubin
cp inputs/lto.o inputs/a.bc
cp $T/openmp/omp_lib.o inputs
keys=compile-opts=-x=y,a-key-of-over-sixteen-bytes=1,k=v
for pair in llvm22=$LLVM/bin/llvm-offload-binary llvm19=$LLVM19/bin/clang-offload-packager \
    intel=$INTEL/clang-offload-packager; do
    export FATBUNDLE_DIALECT=${pair%=*}
    REAL=${pair#*=}
    same -o out --image=file=a.bc,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack-,kind=hip,feature=+a,feature=+b \
        --image=file=x86_64.o,triple=x86_64-pc-linux-gnu,arch=,kind=openmp,$keys \
        -image file=a.s,file=a.cubin,triple=nvptx64-nvidia-cuda,arch=sm_70,kind=cuda \
            --image=file=lto.o,triple=spirv64,kind=openmp
    cp theirs/out inputs/package
    same package --image=file=one,arch=gfx90a:xnack- --image=file=two,kind=openmp,triple=spirv64
    same package --image=kind=cuda --image=kind=hip
    same omp_lib.o --image=kind=openmp
    both package --archive --image=file=out.a,kind=cuda
    equal "$(ar p ours/out.a)" "$(ar p theirs/out.a)"
    refused package -o out --image=kind=hip
    refused package --archive --image=kind=hip
    refused -o out --image=file=missing,triple=spirv64
done
