// Checked launches, scratch memory and warp reductions.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/gpu.h"
#include "geometry/point.h"

namespace pointseg::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kBlock = 256;

inline void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(error) +
                           ". `tfpointseg doctor` checks the GPU kernels.");
}

inline cudaStream_t Handle(const Stream& stream) { return static_cast<cudaStream_t>(stream.handle); }

template <class T>
T* Scratch(const Stream& stream, int64_t count) {
  return static_cast<T*>(stream.scratch(Max<int64_t>(count, 1) * sizeof(T)));
}

inline void Zero(const Stream& stream, float* data, int64_t count) {
  if (count) Check(cudaMemsetAsync(data, 0, count * sizeof(float), Handle(stream)));
}

template <class... Parameters, class... Arguments>
void Launch(const Stream& stream, int64_t blocks, dim3 block, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  if (!blocks) return;
  if (blocks > INT32_MAX) throw std::invalid_argument("the input is too large for one GPU launch");
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(blocks);
  config.blockDim = block;
  config.stream = Handle(stream);
  Check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

template <int ThreadsPerItem, class Work>
__global__ void ForEachKernel(int64_t items, Work work) {
  const int64_t item = (int64_t{blockIdx.x} * kBlock + threadIdx.x) / ThreadsPerItem;
  if (item < items) work(item);
}

// Calls work(item) in one thread an item.
template <class Work>
void ForEach(const Stream& stream, int64_t items, const Work& work) {
  Launch(stream, DivideUp(items, kBlock), kBlock, ForEachKernel<1, Work>, items, work);
}

// Calls work(item) in all the lanes of one warp an item.
template <class Work>
void ForEachInWarp(const Stream& stream, int64_t items, const Work& work) {
  Launch(stream, DivideUp(items, kBlock / kWarp), kBlock, ForEachKernel<kWarp, Work>, items, work);
}

// Threads along x take consecutive channels, so their loads coalesce. Those along y take rows.
inline dim3 ChannelBlock(int64_t channels) {
  int width = 1;
  while (width < Min<int64_t>(channels, kWarp)) width *= 2;
  return dim3(width, kBlock / width);
}

template <class Work>
__global__ void ForElementsKernel(int64_t rows, int channels, Work work) {
  const int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  for (int channel = threadIdx.x; channel < channels; channel += blockDim.x) work(row, channel);
}

// Calls work(row, channel).
template <class Work>
void ForElements(const Stream& stream, int64_t rows, int64_t channels, const Work& work) {
  const dim3 block = ChannelBlock(channels);
  Launch(stream, DivideUp(rows, block.y), block, ForElementsKernel<Work>, rows, channels, work);
}

__device__ inline int Lane() { return threadIdx.x % kWarp; }

// Every lane gets the result of its own group of Width lanes.
template <int Width = kWarp, class T, class Combine>
__device__ T WarpReduce(T value, Combine combine) {
  for (int step = Width / 2; step; step /= 2) value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

template <int Width = kWarp, class T>
__device__ T WarpSum(T value) {
  return WarpReduce<Width>(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T WarpMin(T value) {
  return WarpReduce(value, [](T a, T b) { return Min(a, b); });
}

template <class T>
__device__ T WarpMax(T value) {
  return WarpReduce(value, [](T a, T b) { return Max(a, b); });
}

__device__ inline void AtomicMin(int64_t* target, int64_t key) {
  atomicMin(reinterpret_cast<long long*>(target), static_cast<long long>(key));
}

}  // namespace pointseg::gpu
