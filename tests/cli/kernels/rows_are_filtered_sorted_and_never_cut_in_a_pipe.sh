# The figures are those that cuobjdump and llvm-readelf give for these files. What an image does not hold is null.
. $TESTS/common/kernels.sh
equal "$(kernel_rows "target name size registers shared stack" $T/cuda/cuda.o --kernel scale | xargs)" \
    "sm_80 scale 384 8 0 0 sm_90 scale 384 8 0 0 compute_90 scale 344 null null null"
equal "$(kernel_rows "device index registers scalar_registers max_threads" $T/hip/kernel.o --target gfx90a)" \
    "gfx90a 1 2 10 1024"
equal "$(kernel_rows "name registers shared" $T/images/zebin | xargs)" "add_one 128 0 add_two 128 0"
equal "$(kernel_rows "member size registers" $T/sycl/libscale.a --kernel ScaleKernel)" "scale.o 160 null"
equal "$(kernel_rows "target size" $T/mic/solver.o | sort -u)" "mic null"
equal "$(kernel_rows size $T/cuda/cuda.o --sort size | xargs)" "398 384 384 384 384 344"
equal "$(kernel_rows registers $T/cuda/cuda.o --sort REGISTERS | xargs)" "8 8 8 8 null null"
prints "0:8 8:4" fatbundle kernels $T/cuda/lz4.fatbin --arguments

# A part of a name counts only where no whole name matches, in `list` too.
equal "$(kernel_rows name $T/sycl/good --kernel Scale | wc -l)" 2
equal "$(kernel_rows name $T/sycl/good --kernel ScaleKernel)" _ZTS11ScaleKernel
equal "$(kernel_rows name $T/cuda/zstd.fatbin --kernel 'shift(int *, int)' | uniq -c | xargs)" "3 _Z5shiftPii"
equal "$(targets $T/cuda/zstd.fatbin --kernel hif)" "sm_80 sm_90 compute_90"
status 1 fatbundle kernels $T/cuda/cuda.o --kernel nothing
status 0 fatbundle kernels $T/cuda/cuda.o $T/hip/kernel.o --kernel kernel_a
status 1 fatbundle kernels $T/cuda $T/hip --kernel nothing

long=$(printf 'x%.0s' {1..300})
printf '.version 8.0\n.entry _Z4fillI300%sEvv() { ret; }\n' $long > long.ptx
prints "void fill<$long>()" fatbundle kernels long.ptx
prints "fill<xxx" script -qec "stty cols 120; fatbundle kernels long.ptx" /dev/null
says "x…>"
never_says $long
