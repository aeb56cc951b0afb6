# `verify --link` fails exactly where the driver's program does not run.
icpx="icpx -fsycl -Wl,-rpath,$DPCPP/lib"
loses() {
    "${@:2}" -o app
    crashes ./app
    finds $1 --link -- "${@:2}"
}
scale -fsycl-targets=spir64_x86_64
passes --link -- $icpx -fsycl-targets=spir64_x86_64 main.o libscale.a
loses link-target-mismatch $icpx main.o libscale.a
finds link-target-mismatch --link -- $icpx -fsycl-targets=intel_gpu_tgllp main.o libscale.a

scale
echo 'GROUP ( libscale.a )' > libthrough.so
loses link-after-link $icpx main.o -L. -lthrough

scale -flto
crashes $icpx -flto main.o libscale.a -o app
finds lto-hides-code --link -- $icpx -flto main.o libscale.a
finds lto-hides-code libscale.a

use_2022
sed 's|<sycl/sycl.hpp>|<CL/sycl.hpp>|' $SRC/scale.cpp > scale.cpp
compile scale.o scale.cpp
ar rcs libold.a scale.o
passes --link -- dpcpp main.o libold.a
loses link-archive-skipped dpcpp main.o -L. -lold
