# What nvcc and NVIDIA link loads after thinning, and `cuobjdump` reads the same machine code from it.
runtime=("-L$CUDA/targets/x86_64-linux/lib" -lcudart_static)
# The mark of `thin` is an entry for sm_999.
listed() {
    { cuobjdump -lelf $1 && cuobjdump -lptx $1; } 2>&1 | grep -oE 'sm_[0-9]+\.(cubin|ptx)' | sed /sm_999/d | xargs
}
nvcc -c -Xcompiler -fPIC -G $SRC/kernel.cu -o debug.o
nvcc -c -Xcompiler -fPIC -Dscale=scale2 -Dshift=shift2 -Dcuda_sum=cuda_sum2 $SRC/kernel.cu -o second.o
g++ -shared debug.o second.o "${runtime[@]}" -o original.so
cp original.so libsum.so
gcc $SRC/cuda_main.c -L. -lsum -Wl,-rpath,"$PWD" -o app
expected=$(./app)
machine_code() { PATH=$PATH:$TOOLCHAINS/cuda-tools/bin cuobjdump -sass -arch sm_90 $1 | grep '/\* 0x'; }
for more in --for=sm_90 --recompress --strip-debug '--strip-debug --recompress'; do
    fatbundle thin original.so --for sm_90 $more -o libsum.so
    smaller libsum.so original.so
    equal "$(./app)" "$expected"
    equal "$(listed libsum.so)" 'sm_90.cubin sm_90.cubin'
    equal "$(machine_code libsum.so)" "$(machine_code original.so)"
    passes libsum.so
    fatbundle thin libsum.so --for sm_90 $more -o again
    cmp libsum.so again
done
prints '.section .debug_info' cuobjdump -elf original.so
status 0 cuobjdump -elf libsum.so
never_says '.section .debug_info'

# A module that keeps its address splits its section, and `cuobjdump` reads the first part alone.
echo 'extern char __start[]; void *kept = __start;' > pointer.c
objcopy --add-symbol __start=.nv_fatbin:0,global debug.o
g++ -shared -fPIC second.o debug.o -x c pointer.c "${runtime[@]}" -o pinned.so
prints 'left 1 module in place' fatbundle thin pinned.so --for sm_90 -o pinned.so
equal "$(listed pinned.so), $(targets pinned.so)" 'sm_90.cubin, sm_90 sm_90'
python3 -c 'import ctypes; ctypes.CDLL("./pinned.so")'

curand=$(find $TOOLCHAINS/curand -name libcurand.so.10)
fatbundle thin $curand --for sm_89 --keep-portable -o libcurand.so.10
python3 -c 'import ctypes; ctypes.CDLL("./libcurand.so.10").curandGetVersion'
equal "$(listed libcurand.so.10 | xargs -n1 | sort -u | xargs)" 'sm_121.ptx sm_89.cubin'
equal "$(digests libcurand.so.10 --target sm_89)" "$(digests $curand --target sm_89)"
