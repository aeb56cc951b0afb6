# Two finished libraries of Intel's OpenMP offload run in one program, on the CPU device.
. "$TESTS/common/finishing.sh"
# The compiler wants the OpenMP device libraries in its own tree.
runtime=$TOOLCHAINS/intel-openmp
mkdir -p intel/bin
cp -al $DPCPP/bin/{icx*,compiler} intel/bin || cp -a $DPCPP/bin/{icx*,compiler} intel/bin
ln -s $DPCPP/lib $DPCPP/include $runtime/opt intel
export PATH=$PWD/intel/bin:$PATH LD_LIBRARY_PATH=$runtime/lib:$DPCPP/lib
export OMP_TARGET_OFFLOAD=mandatory LIBOMPTARGET_PLUGIN=opencl LIBOMPTARGET_DEVICETYPE=cpu
cp $SRC/omp_lib.c one.c
sed 's/lib_sum/other_sum/; s/s += i/s += 2 * i/' one.c >two.c
for name in one two; do
    icx -fiopenmp -fopenmp-targets=spir64 -O2 -fPIC -c $name.c
    ar rcs $name.a $name.o
    finished $name.a
done
cat >main.c <<'END'
#include <stdio.h>
int lib_sum(int, int *), other_sum(int, int *);
int main(void) { int a, b, x = lib_sum(100, &a), y = other_sum(100, &b); printf("%d %d on host %d", x, y, a + b); }
END
strip --strip-unneeded two.a
for linker in bfd gold lld mold; do
    gcc -B$LLVM/bin -fuse-ld=$linker -Wl,--gc-sections main.c one.a two.a -L$runtime/lib -liomp5 -lomptarget -o app
    prints "5050 10100 on host 0" ./app
done
