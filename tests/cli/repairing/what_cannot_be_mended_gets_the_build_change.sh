# Where `repair` cannot help, it writes nothing and says what to change in the build.
status 2 fatbundle repair $T/mic/program-lost -o never
says "link with icc"
status 2 fatbundle repair $T/openmp/omp_lost --from $T/openmp/omp_good -o never
says "link again"
fatbundle pack $T/host/x86_64.obj --image gfx=$T/images/add_one.isa -o gfx.obj
status 2 fatbundle repair $T/sycl/good.exe --from gfx.obj -o never
says xilink
prints "none was compiled" fatbundle repair $T/host/x86_64.o -o same.o
absent never
