# Kernels are listed from Intel GPU code for one device and for several.
use_2022
compile gen.o -DPART=1 -fsycl-targets=spir64_gen $SRC/features.cpp
for devices in tgllp tgllp,skl; do
    dpcpp -fsycl-targets=spir64_gen -Xs "-device $devices" -r -nostdlib gen.o -o device.o
    prints Unused fatbundle list --kernels device.o
    passes device.o --require-target spir64_gen
done
status 0 fatbundle list device.o
says intel-gpu-archive
