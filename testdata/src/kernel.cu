extern "C" __global__ void scale(int *p, int k) { p[threadIdx.x] = threadIdx.x * k; }
__global__ void shift(int *p, int k) { p[threadIdx.x] += k; }

extern "C" int cuda_sum(int n, int k) {
  int *device = nullptr, host[1024] = {0}, sum = 0;
  if (cudaMalloc(&device, n * sizeof(int)) != cudaSuccess) return -1;
  scale<<<1, n>>>(device, k);
  shift<<<1, n>>>(device, 0);
  if (cudaGetLastError() != cudaSuccess) return -2;
  cudaMemcpy(host, device, n * sizeof(int), cudaMemcpyDeviceToHost);
  for (int i = 0; i < n; i++) sum += host[i];
  return sum;
}
