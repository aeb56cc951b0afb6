# The manual's two libraries share one device variable, and a change in either reaches the program.
export OMP_TARGET_OFFLOAD=MANDATORY LIBRARY_PATH=$LLVM/lib LD_LIBRARY_PATH=$LLVM/lib
# built ARGUMENTS...: the build succeeds, and a second one finds nothing to do.
built() {
    status 0 cmake --build build "$@"
    says "Finishing"
    status 0 cmake --build build "$@"
    never_says "Finishing"
    never_says "Linking"
}
for generator in Ninja "Unix Makefiles"; do
    rm -rf build
    cp $SRC/two_libraries/* .
    blocks docs/build-systems.md "cmake two" >CMakeLists.txt
    CXX=clang++-22 cmake -G "$generator" -B build -DCMAKE_MODULE_PATH=$T/../cmake
    built --parallel 2
    prints "result=41 calls=1" build/app

    sed -i 's/2 \* x/3 * x/' core.cpp
    built --target app
    prints "result=61 calls=1" build/app
    sed -i 's/scale(x)/scale(scale(x))/' solver.cpp
    built
    prints "result=182 calls=2" build/app
done
g++ main.cpp build/libsolver.a build/libcore.a $OMP_RUNTIME -o app
prints "result=182 calls=2" ./app

# A library in a folder of its own is found behind an alias, and its checks wait until it is finished.
mkdir core
sed -n '/^add_library(core/,/^$/p' CMakeLists.txt | sed 's|core.cpp|../&|' >core/CMakeLists.txt
printf '%s\n' 'add_library(demo::core ALIAS core)' 'fatbundle_verify(core FINISHED)' >>core/CMakeLists.txt
sed -i '/^add_library(core/,/^$/c add_subdirectory(core)' CMakeLists.txt
sed -i 's/PRIVATE core/PRIVATE demo::core/' CMakeLists.txt
built
prints "result=182 calls=2" build/app

# One that is not finished cannot lend its variable.
sed -i /fatbundle_/d core/CMakeLists.txt
crashes cmake --build build --clean-first
says "must exist once" calls
