# LTO IR, PTX alone, members for different GPUs and an AArch64 host all get a device link that fits.
. "$TESTS/common/finishing.sh"
echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' >main.cpp
# gives HELPER-CODE KERNEL-CODE TARGETS
gives() {
    part helper.o 1 -gencode "arch=compute_80,code=$1"
    part k.o 2 -gencode "arch=compute_80,code=$2"
    rm -f libk.a
    ar rcs libk.a helper.o k.o
    finished libk.a
    equal "$(targets libk.a --member helper.kernels.o)" "$3"
    g++ main.cpp libk.a $CUDA_RUNTIME -o app
    prints fill_a cuobjdump -res-usage app
}
gives lto_80 lto_80 sm_80
gives compute_80 compute_80 sm_80
gives sm_80 '[sm_80,sm_90]' sm_80
gives '[sm_80,compute_80]' '[sm_80,sm_90]' "sm_80 sm_90"
part helper.o 1 -gencode arch=compute_75,code=sm_75
ar rcs apart.a helper.o k.o
status 2 fatbundle repair apart.a -o never
says "share no architecture"
status 2 fatbundle repair apart.a --compiler "$CUDACXX -arch=sm_80" -o never
absent never

cross=(-ccbin aarch64-linux-gnu-g++ -target-dir x86_64-linux -gencode "arch=compute_87,code=sm_87")
part helper.o 1 "${cross[@]}"
part k.o 2 "${cross[@]}"
aarch64-linux-gnu-ar rcs arm.a helper.o k.o
finished arm.a --compiler "$CUDACXX -target-dir x86_64-linux"
aarch64-linux-gnu-g++ main.cpp arm.a -Wl,--unresolved-symbols=ignore-all -o app
equal "$(aarch64-linux-gnu-nm -u app | grep -c RegisterLinkedBinary)" 0
passes app --require-target sm_87
