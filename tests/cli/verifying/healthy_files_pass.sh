# Healthy files pass, and a file that cannot be opened does not hide the findings of others.
passes $T/sycl/{good,good.exe,libscale.a,fill.lib,*.o} $T/openmp/{omp_good,*.o} $T/{hip,cuda,host,images} \
    $T/mic/{program,program-stripped,fat.o,triple.o}
passes "$(command -v gcc)"
doubts unreadable $SRC/host.c
mkdir empty
status 1 fatbundle verify empty --require-target spir64
status 2 fatbundle verify missing $T/sycl/lost
says kernel-missing
