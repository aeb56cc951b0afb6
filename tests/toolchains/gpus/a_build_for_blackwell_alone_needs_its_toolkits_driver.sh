# The headers of Blackwell's cubins are the same from CUDA 12.8 on, so their notes must tell the toolkit.
"$CUDA/bin/nvcc" -ccbin g++ -I"$CUDA/targets/x86_64-linux/include" -gencode arch=compute_100,code=sm_100 \
    -Xcompiler -fPIC -c $SRC/kernel.cu
gcc -shared kernel.o -o libkernel.so
finds cuda-driver-too-old libkernel.so --runs-on b200 --cuda-driver 12.8
passes libkernel.so --runs-on b200 --cuda-driver 13.0
