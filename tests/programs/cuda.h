// How the generated sources use CUDA.
#include <stdio.h>
#include <stdlib.h>

#define BEGIN_DEVICE_CODE
#define END_DEVICE_CODE
#define DEVICE __device__
#define EXTERNAL
#define VARIABLE __device__ unsigned
#define CONSTANT __constant__ unsigned
#define VALUE(variable) variable

inline void check(cudaError_t error) {
  if (error != cudaSuccess) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
  }
}

#define KERNEL(run, function)                                                                      \
  __global__ void run##_kernel(unsigned *slot, unsigned x) { *slot = function(x); }                \
  unsigned run(unsigned x) {                                                                       \
    unsigned *slot;                                                                                \
    check(cudaMalloc(&slot, sizeof x));                                                            \
    run##_kernel<<<1, 1>>>(slot, x);                                                               \
    check(cudaGetLastError());                                                                     \
    check(cudaMemcpy(&x, slot, sizeof x, cudaMemcpyDeviceToHost));                                 \
    return x;                                                                                      \
  }
