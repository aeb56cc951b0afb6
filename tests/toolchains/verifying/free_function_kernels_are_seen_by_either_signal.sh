# A lost free-function kernel is found with and without .tgtsym, and repaired.
compile free.o -DPART=5 $SRC/features.cpp
sycl_link $T/sycl/main.o free.o -o good
plain_link $T/sycl/main.o free.o -o lost
for step in true "objcopy -R .tgtsym"; do
    $step good
    $step lost
    equal "$(agrees good) $(agrees lost)" "runs fails"
done
finds kernel-missing lost
says __sycl_kernel_free_function
fatbundle repair lost --from good -o lost
prints sum=14850 ./lost
