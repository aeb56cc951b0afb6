# GCC makes its device code in a linker plugin, which lld and mold do not run for it.
gcc -fopenmp -foffload=nvptx-none -O1 -c $SRC/omp_lib.c $SRC/omp_main.c
for linker in bfd gold lld mold; do
    link="gcc -B$LLVM/bin -fuse-ld=$linker -fopenmp -foffload=nvptx-none omp_main.o omp_lib.o -o app"
    $link
    if grep -q 'BEGIN PREAMBLE' app; then
        passes app --runs-on sm_80
        prints '$_omp_fn$0' fatbundle list --all --kernels app
        status 0 fatbundle verify --link -- $link
    else
        finds gcc-offload-missing app
        finds gcc-offload-missing app --against omp_lib.o
        finds gcc-offload-missing --link -- $link
        lost="${lost-}$linker "
    fi
done
equal "$lost" "lld mold "
