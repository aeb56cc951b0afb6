# A member that changed after a repair is found stale, and the next repair links it once.
. "$TESTS/common/mock_runtime.sh"
printf '#!/bin/sh\necho >> runs\nfor last\ndo :\ndone\ncp %s "$last"\n' $T/sycl/device.o > compiler
chmod +x compiler
fatbundle repair libx.a --compiler ./compiler -o libx.a
fatbundle extract $T/sycl/scale-spirv.o -o other
cp libx.a edited.a
fatbundle replace edited.a --member member.o --image "spir64=$(echo other/*.spv)" -o edited.a
ar rcs libx.a member.o
for library in libx.a edited.a; do
    finds registration-stale $library
    rm runs
    fatbundle repair $library --compiler ./compiler -o $library
    equal "$(wc -l < runs) $(ar t $library | wc -l)" "1 2"
    passes $library
    link -Wl,-u,launch $library
    prints "$REGISTERED" ./app
done
