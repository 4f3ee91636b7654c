// Stands in for CUDA's header, so that g++ compiles the kernels and a machine without a GPU runs them.
// It follows CUDA's rules for warps and blocks. It shows neither races nor speed.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
inline dim3 threadIdx, blockIdx, blockDim;

enum cudaError_t { cudaSuccess };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
using cudaStream_t = void*;
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

void EmulateLaunch(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);
// Waits for the whole warp, and returns what each of its lanes offered.
const uint64_t* Exchange(uint64_t offer);
void __syncthreads();

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  EmulateLaunch(*config, [&] { kernel(arguments...); });
  return cudaSuccess;
}

inline const char* cudaGetErrorString(cudaError_t) { return ""; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) {
  return memset(to, value, bytes), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) {
  return memcpy(to, from, bytes), cudaSuccess;
}

inline int OwnLane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof(T));
  memcpy(&value, Exchange(bits) + lane % 32, sizeof(T));
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, OwnLane() ^ flip);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int step) {
  return __shfl_sync(mask, value, OwnLane() < step ? OwnLane() : OwnLane() - step);
}
inline unsigned __ballot_sync(unsigned, bool vote) {
  const uint64_t* votes = Exchange(vote);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= votes[lane] << lane;
  return lanes;
}
inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }
inline void __syncwarp() { Exchange(0); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline void atomicAdd(float* sum, float term) { *sum += term; }
inline void atomicMin(long long* lowest, long long value) { *lowest = value < *lowest ? value : *lowest; }
