# Lost SYCL kernels are found in the program, and foreseen from the link command.
cp $T/sycl/{lost,libscale.a} .
finds kernel-missing lost
says ScaleKernel "fatbundle repair lost"
finds kernel-missing $T/sycl/lost.exe
says "fill(int*)::Fill"
objcopy -R .tgtsym lost by-literals
finds kernel-missing by-literals
passes lost --with $T/sycl/good
finds link-plain-linker --link -- ccache x86_64-linux-gnu-g++-12 $T/sycl/main.o -L . -lscale -o app
finds link-missing-flag --link -- icpx $T/sycl/main.o libscale.a
passes --link -- dpcpp $T/sycl/main.o libscale.a
passes --link -- mpicxx -cxx=icpx -fsycl $T/sycl/main.o libscale.a
doubts link-driver-unknown --link -- my-linker $T/sycl/main.o libscale.a
doubts link-library-not-found --link -- g++ $T/sycl/main.o -lelsewhere
status 2 fatbundle verify --link -- g++ missing.o
