# Embedded kernels run on the CPU device, from a program or library of any linker, also after strip and patchelf.
scale
for linker in bfd gold lld mold; do
    plain_link -fuse-ld=$linker main.o scale.o -o app
    fatbundle repair app --from $T/sycl/good --embed -o app
    plain_link -fuse-ld=$linker -shared scale.o -o libscale.so
    fatbundle repair libscale.so --from $T/sycl/good --embed -o libscale.so
    plain_link main.o libscale.so -Wl,-rpath,$PWD -o user
    strip app libscale.so
    patchelf --add-rpath /a/long/folder/that/needs/more/room app libscale.so
    prints sum=14850 ./app
    prints sum=14850 ./user
    passes app libscale.so
done
is_empty find . -name '*.kernels.so'

use_2022
sed 's|<sycl/sycl.hpp>|<CL/sycl.hpp>|' $SRC/scale.cpp > scale.cpp
compile old.o scale.cpp
vendor_link main.o old.o -o good
plain_link main.o old.o -o old
fatbundle repair old --from good --embed -o old
prints sum=14850 ./old
