# Device code inside an LTO object is reported as undecoded.
clang-22 $OMP -flto -c $SRC/omp_lib.c -o lto.o
prints undecoded fatbundle list lto.o
doubts undecoded lto.o
