# CMake and make build a running program with our `ar` and `ranlib`.
fatbundle links tools
cp $SRC/host.c .
echo 'int triple(int); int main(void) { return triple(0); }' > main.c
cat > CMakeLists.txt << 'END'
cmake_minimum_required(VERSION 3.20)
project(p C)
add_library(t STATIC host.c)
add_executable(app main.c)
target_link_libraries(app t)
END
for generator in Ninja "Unix Makefiles"; do
    rm -rf build
    cmake -G "$generator" -B build -DCMAKE_AR=$PWD/tools/xiar -DCMAKE_RANLIB=$PWD/tools/ranlib \
        -DCMAKE_NINJA_FORCE_RESPONSE_FILE=1
    prints tools/xiar cmake --build build --verbose
    build/app
done
printf 'app: main.o libt.a(host.o)\n\t$(CC) main.o libt.a -o $@\n' > Makefile
prints "a - host.o" make AR="fatbundle ar"
./app
