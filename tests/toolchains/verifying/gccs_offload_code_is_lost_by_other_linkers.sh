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

# libgomp needs as many regions in the host's table as in the device's.
printf 'int other(void) { int x;\n#pragma omp target map(from: x)\nx = 5;\nreturn x; }\n' > other.c
gcc -fopenmp -foffload=nvptx-none -O1 -c other.c
objcopy -w -R '.gnu.offload_lto_*' other.o no-device-half.o
objcopy -R .gnu.offload_funcs other.o no-host-entry.o
for object in other no-device-half no-host-entry; do
    gcc -fopenmp -foffload=nvptx-none omp_main.o omp_lib.o $object.o -o $object
done
passes other
finds gcc-tables-differ no-device-half
finds gcc-tables-differ no-host-entry
