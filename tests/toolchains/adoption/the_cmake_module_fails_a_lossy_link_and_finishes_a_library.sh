# The manual's CMake recipe builds a running program, and fails the build where kernels get lost.
cp $SRC/{scale,main}.cpp .
blocks docs/build-systems.md cmake > CMakeLists.txt
build() {
    CXX=icpx cmake -G "$1" -B "$1" -DCMAKE_MODULE_PATH=$T/../cmake "${@:2}"
    cmake --build "$1"
}
for type in Debug Release; do
    build Ninja -DCMAKE_BUILD_TYPE=$type
    LD_LIBRARY_PATH=$DPCPP/lib prints sum=14850 Ninja/app
done
plain_link $T/sycl/main.o Ninja/libscale.a -o app
prints sum=14850 ./app
sed -i /fatbundle_finish_library/d CMakeLists.txt
rm -r Ninja
for generator in Ninja "Unix Makefiles"; do
    crashes build "$generator"
    says "error[kernel-missing]" "libscale.a(scale.cpp.o)"
    crashes cmake --build "$generator"
    says "error[kernel-missing]"
done
