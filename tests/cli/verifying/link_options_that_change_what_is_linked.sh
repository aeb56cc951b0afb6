# `verify --link` follows the options that decide which members are linked.
cp $T/sycl/{main,scale}.o $T/host/x86_64.o .
ar rcs fat.a scale.o
ar rcs plain.a x86_64.o
mkdir plain
cp x86_64.o plain/scale.o
ar qcs twice.a plain/scale.o scale.o
finds link-plain-linker --link -- g++ main.o twice.a
finds link-plain-linker --link -- "g++ main.o fat.a -o 'my app'"
finds link-plain-linker --link -- g++ -shared x86_64.o -Wl,-u,_Z9scale_sumii fat.a
finds link-plain-linker --link -- clang++-22 -fsycl main.o fat.a
finds link-plain-linker --link -- g++ $T/cuda/cuda-rdc.o
finds link-after-link --link -- icpx -fsycl main.o -Wl,scale.o
passes --link -- g++ $T/mic/pmgrid.o -Wl,--push-state,--whole-archive plain.a -Wl,--pop-state fat.a -Wl,--wrap,malloc \
    --param x=4
status 2 fatbundle verify --link -- g++ é.o
passes --link -- ld -r scale.o x86_64.o -o merged.o
echo 'INPUT(fat.a)' > libscript.so
finds link-plain-linker --link -- g++ main.o -L. -lscript
