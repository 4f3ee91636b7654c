// Gathers, weighted sums, maxima and moments over listed neighbours, with their gradients.
#pragma once

#include "cuda/launch.cuh"
#include "geometry/features.h"

namespace pointseg::gpu {

// Adds to one channel of the gradient of a row that RowAt returned.
__device__ inline void AddTo(float* gradient, const Values& values, const float* row, int channel,
                             float term) {
  atomicAdd(gradient + (row - values.data) + channel, term);
}

// One channel of the sum of the listed rows, each times its weight.
__device__ inline float WeightedSum(const Values& values, const int32_t* indices, const float* weights, int k,
                                    int channel) {
  float sum = 0;
#pragma unroll 4
  for (int slot = 0; slot < k; ++slot) {
    if (const float* source = RowAt(values, indices[slot])) sum = fmaf(weights[slot], source[channel], sum);
  }
  return sum;
}

// A warp writes the product of `vector` with each listed row, or `missing` for padding. Eight lanes share a
// row.
__device__ inline void ListDots(const Values& values, const int32_t* indices, int k, const float* vector,
                                float missing, float* dots) {
  constexpr int kTeam = 8;
  const int channels = values.columns, member = Lane() % kTeam;
  const bool in_quads =
      channels % 4 == 0 &&
      (reinterpret_cast<uintptr_t>(values.data) | reinterpret_cast<uintptr_t>(vector)) % 16 == 0;
  for (int first = 0; first < k; first += kWarp / kTeam) {
    const int slot = first + Lane() / kTeam;
    const float* source = slot < k ? RowAt(values, indices[slot]) : nullptr;
    float sum = 0;
    if (source && in_quads) {
      for (int quad = member; quad < channels / 4; quad += kTeam) {
        const float4 a = reinterpret_cast<const float4*>(source)[quad],
                     b = reinterpret_cast<const float4*>(vector)[quad];
        sum = fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, fmaf(a.w, b.w, sum))));
      }
    } else if (source) {
      for (int channel = member; channel < channels; channel += kTeam)
        sum = fmaf(source[channel], vector[channel], sum);
    }
    sum = WarpSum<kTeam>(sum);
    if (member == 0 && slot < k) dots[slot] = source ? sum : missing;
  }
  __syncwarp();
}

inline void Compute(const Group op, const Stream& stream) {
  ForElements(stream, op.table.rows * op.table.columns, op.values.columns,
              [=] __device__(int64_t entry, int channel) {
                const float* source = RowAt(op.values, op.table.data[entry]);
                op.output[entry * op.values.columns + channel] = source ? source[channel] : 0;
              });
}

inline void Compute(const GroupGrad op, const Stream& stream) {
  const int64_t channels = op.values.columns;
  Zero(stream, op.values_gradient, op.values.rows * channels);
  ForElements(stream, op.table.rows * op.table.columns, channels, [=] __device__(int64_t entry, int channel) {
    if (const float* source = RowAt(op.values, op.table.data[entry])) {
      AddTo(op.values_gradient, op.values, source, channel, op.gradient[entry * channels + channel]);
    }
  });
}

inline void Compute(const WeightedGroup op, const Stream& stream) {
  const int64_t k = op.table.columns, channels = op.values.columns;
  ForElements(stream, op.table.rows, channels, [=] __device__(int64_t row, int channel) {
    op.output[row * channels + channel] =
        WeightedSum(op.values, op.table.data + row * k, op.weights + row * k, k, channel);
  });
}

inline void Compute(const WeightedGroupGrad op, const Stream& stream) {
  const int64_t k = op.table.columns, channels = op.values.columns;
  Zero(stream, op.values_gradient, op.values.rows * channels);
  ForEachInWarp(stream, op.table.rows, [=] __device__(int64_t row) {
    const float* gradient = op.gradient + row * channels;
    ListDots(op.values, op.table.data + row * k, k, gradient, 0, op.weights_gradient + row * k);
    for (int64_t entry = row * k; entry < (row + 1) * k; ++entry) {
      const float* source = RowAt(op.values, op.table.data[entry]);
      for (int channel = Lane(); source && channel < channels; channel += kWarp) {
        AddTo(op.values_gradient, op.values, source, channel, op.weights[entry] * gradient[channel]);
      }
    }
  });
}

inline void Compute(const NeighborMax op, const Stream& stream) {
  const int k = op.table.columns;
  ForElements(stream, op.table.rows, op.values.columns, [=] __device__(int64_t row, int channel) {
    const int32_t* indices = op.table.data + row * k;
    RunningMax<float> maximum;
    bool any = false;
#pragma unroll 8
    for (int slot = 0; slot < k; ++slot) {
      const float* source = RowAt(op.values, indices[slot]);
      maximum.Add(source ? source[channel] : -INFINITY);
      any |= source != nullptr;
    }
    op.output[row * op.values.columns + channel] = any ? maximum.Result() : 0;
  });
}

inline void Compute(const NeighborMaxGrad op, const Stream& stream) {
  const int k = op.table.columns;
  Zero(stream, op.values_gradient, op.values.rows * op.values.columns);
  ForElements(stream, op.table.rows, op.values.columns, [=] __device__(int64_t row, int channel) {
    const int32_t* indices = op.table.data + row * k;
    const int64_t at = row * op.values.columns + channel;
    const float maximum = op.output[at];
    const float* winner = nullptr;
    // Backwards, so that the first argmax remains.
#pragma unroll 8
    for (int slot = k - 1; slot >= 0; --slot) {
      const float* source = RowAt(op.values, indices[slot]);
      if ((source ? source[channel] : NAN) == maximum) winner = source;
    }
    if (winner) AddTo(op.values_gradient, op.values, winner, channel, op.gradient[at]);
  });
}

inline void Compute(const NeighborMoments op, const Stream& stream) {
  ForEach(stream, op.table.rows, [=] __device__(int64_t row) { WriteNeighborMoments(op, row); });
}

}  // namespace pointseg::gpu
