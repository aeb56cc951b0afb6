# `repair --from` undoes `thin` in a linked file.
. "$TESTS/common/mock_runtime.sh"
fatbundle wrap --from $T/sycl/device-cpu-aot.o -o images.o
link images.o
for case in app=spir64 $T/hip/libkernels.so=gfx90a; do
    fatbundle thin ${case%=*} --keep ${case#*=} -o thinned-${case#*=}
    prints "back" fatbundle repair thinned-${case#*=} --from ${case%=*} -o thinned-${case#*=}
    equal "$(digests thinned-${case#*=})" "$(digests ${case%=*})"
done
status 0 ./thinned-spir64
says spir64: spir64_x86_64:
