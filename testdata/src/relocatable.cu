// Relocatable CUDA code, in parts: 2 calls a device function that 1 and 4 each define.
#include <cstdio>
#ifndef FACTOR
#define FACTOR 3
#endif
#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

#if PART == 1
__device__ int bias = 5;
__device__ int triple(int x) { return FACTOR * x + bias; }
void set_bias(int value) { cudaMemcpyToSymbol(bias, &value, sizeof value); }
#elif PART == 2
__device__ int triple(int);
__global__ void NAMED(fill, NAME)(int *p) { *p = triple(*p); }
int NAMED(run, NAME)(int x) {
  int *p;
  cudaMalloc(&p, sizeof x);
  cudaMemcpy(p, &x, sizeof x, cudaMemcpyHostToDevice);
  NAMED(fill, NAME)<<<1, 1>>>(p);
  cudaError_t error = cudaGetLastError();
  cudaMemcpy(&x, p, sizeof x, cudaMemcpyDeviceToHost);
  return error ? -error : x;
}
#elif PART == 3
// A launch from the device needs cudadevrt.
__global__ void NAMED(child, NAME)(int *p) { *p += FACTOR; }
__global__ void NAMED(parent, NAME)(int *p) { NAMED(child, NAME)<<<1, 1>>>(p); }
int NAMED(nested, NAME)(int x) {
  int *p;
  cudaMalloc(&p, sizeof x);
  cudaMemcpy(p, &x, sizeof x, cudaMemcpyHostToDevice);
  NAMED(parent, NAME)<<<1, 1>>>(p);
  cudaError_t error = cudaGetLastError();
  cudaMemcpy(&x, p, sizeof x, cudaMemcpyDeviceToHost);
  return error ? -error : x;
}
#elif PART == 4
__device__ int triple(int x) { return FACTOR * x; }
#endif
