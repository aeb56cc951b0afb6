# icpx and dpcpp build running programs with our tools in place of theirs.
. "$TESTS/common/in_their_place.sh"
sycl -B tools -O2 -c $SRC/scale.cpp
was_called "clang-offload-bundler -type=o"
fatbundle xiar rcs libscale.a scale.o
sycl_link -B tools $T/sycl/main.o libscale.a -o app
was_called -type=aoo
prints sum=14850 ./app
sycl_link -B tools $T/sycl/main.o scale.o -o app
was_called -unbundle
prints sum=14850 ./app
passes app
sycl_link $T/sycl/main.o libscale.a -o app
prints sum=14850 ./app
sycl -B tools --offload-new-driver -O2 -c $SRC/scale.cpp
was_called clang-offload-packager
sycl_link --offload-new-driver $T/sycl/main.o scale.o -o app
prints sum=14850 ./app
use_2022
features
dpcpp -B tools app.o libfeatures.a -o app
was_called -type=a
prints "$ANSWER" ./app
