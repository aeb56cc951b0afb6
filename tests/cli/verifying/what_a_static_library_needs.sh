# `verify` says what each member of a library needs from the link.
cp $T/sycl/*.o $T/openmp/*.o .
ar rcs libx.a scale.o omp_linked.o
passes libx.a
says "note[needs-device-link] scale.o" "note[ready] omp_linked.o"
ar rs libx.a device.o
finds registration-unreachable libx.a
says device.o
ar rcs spirv.a scale-spirv.o
finds tgtsym-missing spirv.a
finds tgtsym-missing --link -- icpx -fsycl main.o spirv.a
finds link-wrong-driver --link -- icpx -fsycl main.o scale-new-driver.o
objcopy -w -R '__CLANG_OFFLOAD*' scale.o bare.o
ar rcs bare.a bare.o
finds device-code-removed bare.a
fatbundle extract $T/hip/kernel.o --host -o parts
finds device-code-removed parts/host-kernel.o

finds entry-missing $T/openmp/omp_lost
says lib_sum
ar rcs omp.a omp_lib.o
gcc -c $SRC/omp_main.c
finds link-archive-skipped --link -- clang $OMP omp_main.o omp.a
passes --link -- clang $OMP omp_main.o -Wl,--whole-archive omp.a
finds link-missing-runtime --link -- gcc omp_main.o omp_linked.o
passes --link -- gcc omp_main.o omp_linked.o -lomptarget
