// Kernels for `thin --used`. `launch` starts three of them; `launch_more` starts the other three too.
#include <cuda_runtime.h>

__device__ float bias = 2;

namespace demo {
namespace {
template <int Step, bool Negate, typename T> __global__ void fill(T *values) {
    values[threadIdx.x] = Negate ? -T(Step) : T(Step);
}
} // namespace

template <typename Function> __global__ void apply(float *values, Function function) {
    values[threadIdx.x] = function(values[threadIdx.x]);
}

struct Twice {
    __device__ float operator()(float value) const { return 2 * value; }
};

struct Sine {
    __device__ float operator()(float value) const { return sinf(value) + bias; }
};
} // namespace demo

extern "C" __global__ void add(float *values) { values[threadIdx.x] += bias; }
extern "C" __global__ void add_one(float *values) { values[threadIdx.x] += 1; }

// Returns 12, or the negated error of CUDA.
static int run(bool more) {
    float *values;
    cudaMalloc(&values, 32 * sizeof(float));
    if (more) {
        demo::fill<8, true><<<1, 32>>>((int *)values);
        demo::apply<<<1, 32>>>(values, demo::Sine());
        add_one<<<1, 32>>>(values);
    }
    demo::fill<4, false><<<1, 32>>>(values);
    add<<<1, 32>>>(values);
    demo::apply<<<1, 32>>>(values, demo::Twice());

    float first;
    cudaError_t error = cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost);
    return error == cudaSuccess ? int(first) : -int(error);
}

extern "C" int launch() { return run(false); }
extern "C" int launch_more() { return run(true); }
