// The two halves of batch normalisation, with their gradients.
#pragma once

#include "cuda/launch.cuh"
#include "geometry/features.h"

namespace pointseg::gpu {

template <class Arguments>
void ApplyToAll(const Arguments op, const Stream& stream) {
  ForElements(stream, op.values.rows, op.values.columns, [=] __device__(int64_t row, int channel) {
    Apply(op, row * op.values.columns + channel, channel);
  });
}

// A block sums one part of the rows for one tile of channels, into sums[channel][part].
template <class Arguments>
__global__ void SumParts(Arguments op, int parts, TwoSums<double>* sums) {
  using Sums = decltype(Terms(op, 0, 0));
  __shared__ Sums of_threads[kBlock];
  const int part = blockIdx.x % parts, channel = blockIdx.x / parts * blockDim.x + threadIdx.x;
  const bool exists = channel < op.values.columns;
  Sums own = {};
  for (int64_t row = part * blockDim.y + threadIdx.y; exists && row < op.values.rows;
       row += parts * blockDim.y) {
    own += Terms(op, row * op.values.columns + channel, channel);
  }
  of_threads[threadIdx.y * blockDim.x + threadIdx.x] = own;
  __syncthreads();
  if (!exists || threadIdx.y) return;
  TwoSums<double> total = {};
  for (int thread = threadIdx.x; thread < kBlock; thread += blockDim.x) total += of_threads[thread];
  sums[int64_t{channel} * parts + part] = total;
}

// No atomics, so the sums are the same in every run.
template <class Arguments>
void SumChannels(const Arguments op, const Stream& stream) {
  constexpr int kBlocksWanted = 1024;
  const int64_t channels = op.values.columns;
  if (!channels) return;
  const dim3 block = ChannelBlock(channels);
  const int64_t tiles = DivideUp(channels, block.x);
  const int parts = Min(DivideUp(op.values.rows, block.y), DivideUp(kBlocksWanted, tiles));
  auto* sums = Scratch<TwoSums<double>>(stream, channels * parts);
  Launch(stream, tiles * parts, block, SumParts<Arguments>, op, parts, sums);
  ForEachInWarp(stream, channels, [=] __device__(int64_t channel) {
    TwoSums<double> own = {};
    for (int part = Lane(); part < parts; part += kWarp) own += sums[channel * parts + part];
    const TwoSums<double> totals = {WarpSum(own.first), WarpSum(own.second)};
    if (Lane() == 0) Finish(op, channel, totals);
  });
}

inline void Compute(const ChannelMoments& op, const Stream& stream) { SumChannels(op, stream); }
inline void Compute(const ChannelMomentsGrad& op, const Stream& stream) { ApplyToAll(op, stream); }
inline void Compute(const ScaleShift& op, const Stream& stream) { ApplyToAll(op, stream); }
inline void Compute(const ScaleShiftGrad& op, const Stream& stream) { SumChannels(op, stream); }

}  // namespace pointseg::gpu
