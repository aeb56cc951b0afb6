# The module finishes a library of each model with the build's compiler, and it stays so through
# `cmake --install --strip`.
. "$TESTS/common/finishing.sh"
installed() {
    rm -rf build prefix
    cmake -G Ninja -B build -DCMAKE_MODULE_PATH=$T/../cmake "$@"
    cmake --build build
    cmake --install build --strip --prefix prefix
    passes --finished prefix/lib/*.a
}
printf '#define PART %s\n#define NAME _a\n#include "%s"\n' 1 $SRC/relocatable.cu > helper.cu
printf '#define PART %s\n#define NAME _a\n#include "%s"\n' 2 $SRC/relocatable.cu > kernel.cu
echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' > main.cpp
blocks docs/build-systems.md "cmake cuda" > CMakeLists.txt
export LIBRARY_PATH=$CUDA/targets/x86_64-linux/lib
compiler=-DCMAKE_CUDA_COMPILER=$CUDACXX
unset CUDACXX
for type in Debug Release; do
    installed $compiler -DCMAKE_BUILD_TYPE=$type
    g++ main.cpp prefix/lib/libkernels.a $CUDA_RUNTIME -o app
    passes app --runs-on a100,h100
done
sed -i 's/RUNS_ON/RUNS_ON t4/' CMakeLists.txt
crashes cmake --build build
says "error[gpu-unsupported]"

# A baseline beside the sources accepts that, and the check runs again when the baseline changes.
fatbundle verify prefix/lib/libkernels.a --runs-on t4 --baseline 'our gaps.toml' --update-baseline
sed -i 's/RUNS_ON/BASELINE "our gaps.toml" RUNS_ON/' CMakeLists.txt
prints "accepted: " cmake --build build
sed -i s/sm_75/sm_70/ 'our gaps.toml'
crashes cmake --build build
says "error[gpu-unsupported]"

library_of() {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' "project(k $1)" 'include(Fatbundle)' \
        "add_library(k STATIC $2)" 'fatbundle_finish_library(k)' 'install(TARGETS k)' > CMakeLists.txt
}
library_of C $SRC/omp_lib.c
installed -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_FLAGS="$OMP -fPIC" -DCMAKE_EXE_LINKER_FLAGS=-L$LLVM/lib
gcc $SRC/omp_main.c prefix/lib/libk.a $OMP_RUNTIME -o app
prints ran_on=device ./app

hip_parts -fPIC
cp a.hip a.cpp
cp b.hip b.cpp
library_of CXX "a.cpp b.cpp"
echo 'target_compile_options(k PRIVATE -xhip -nogpulib -nogpuinc -fgpu-rdc -fPIC --offload-arch=gfx90a)' \
    >> CMakeLists.txt
installed -DCMAKE_CXX_COMPILER=clang++-22
gcc -shared -Wl,-z,defs,-u,kernel_a -fPIC $SRC/hip_runtime_stub.c prefix/lib/libk.a -o libk.so
passes libk.so --runs-on gfx90a
