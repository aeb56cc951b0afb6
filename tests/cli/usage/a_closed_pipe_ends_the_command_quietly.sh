# A closed pipe gives no message and keeps the verdict, while a full device is an error.
for _ in $(seq 2000); do
    echo $T/hip/libkernels.so
done > files
fatbundle list --kernels $(cat files) 2> errors | head -n 1
is_empty cat errors
actual=0
fatbundle verify $T/sycl/lost $(cat files) $(cat files) 2> errors | head -n 1 || actual=$?
equal "$actual $(cat errors)" "1 "
status 2 sh -c "fatbundle list $T/sycl/good > /dev/full"
