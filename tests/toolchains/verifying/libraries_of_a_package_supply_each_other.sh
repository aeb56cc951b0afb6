# A program whose kernels lie in a library beside it passes with that library, and fails without it.
mkdir -p dist/{bin,lib}
g++ -shared $T/sycl/device.o $RUNTIME -o dist/lib/libkernels.so
g++ $T/sycl/{main,scale}.o -Wl,--no-as-needed -Ldist/lib -lkernels $RUNTIME -Wl,-rpath,'$ORIGIN/../lib' -o dist/bin/app
prints sum=14850 dist/bin/app
finds kernel-missing dist/bin/app
passes dist
tar czf dist.tgz dist
passes dist.tgz
mv dist/lib/libkernels.so dist/lib/libunrelated.so
finds kernel-missing dist
