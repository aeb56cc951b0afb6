# The program and library that the first release repaired still run, and so does the library rebuilt from its manifest.
stored=$T/stored/schema-1
LD_LIBRARY_PATH=$DPCPP/lib prints sum=14850 $stored/app
fatbundle pack --manifest $stored/parts -o again.a
gcc -c $SRC/omp_main.c
with_windows_runtime
for library in $stored/repaired.a again.a; do
    llvm-ar-22 x $library omp_linked.o
    gcc omp_main.o omp_linked.o $OMP_RUNTIME -o app
    prints "sum=5050 ran_on=device" ./app
    mingw $SRC/kernel_ids.c -Wl,-u,'?fill@@YAXPEAH@Z' $library $SYCL_LIB -o app.exe
    prints "1 kernels" wine app.exe
done

# So do the embedded repair and the finished library of the next.
stored=$T/stored/linked-and-finished
LD_LIBRARY_PATH=$DPCPP/lib prints sum=14850 $stored/embedded
g++ $T/sycl/main.o $stored/finished-sycl.a $SYCL_RUNTIME -o app
prints sum=14850 ./app
