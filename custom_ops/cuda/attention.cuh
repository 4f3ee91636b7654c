// Attention over listed neighbours, whose keys are also the values. A warp serves one query.
#pragma once

#include "cuda/grouping.cuh"

namespace pointseg::gpu {

// Leaves zero at padding.
__device__ inline void SoftmaxWeights(const Values& keys, const float* query, const int32_t* indices, int k,
                                      float* weights) {
  ListDots(keys, indices, k, query, -INFINITY, weights);
  const float scale = AttentionScale(keys.columns);
  float highest = -INFINITY, total = 0;
  for (int slot = Lane(); slot < k; slot += kWarp) highest = Max(weights[slot] * scale, highest);
  highest = WarpMax(highest);
  for (int slot = Lane(); slot < k; slot += kWarp) {
    weights[slot] = RowAt(keys, indices[slot]) ? expf(weights[slot] * scale - highest) : 0;
    total += weights[slot];
  }
  total = WarpSum(total);
  for (int slot = Lane(); slot < k; slot += kWarp) weights[slot] *= total == 0 ? 0 : 1 / total;
  __syncwarp();
}

inline void Compute(const NeighborAttention op, const Stream& stream) {
  const int k = op.table.columns, channels = op.keys.columns;
  float* weights = Scratch<float>(stream, op.table.rows * k);
  ForEachInWarp(stream, op.table.rows, [=] __device__(int64_t row) {
    const int32_t* indices = op.table.data + row * k;
    SoftmaxWeights(op.keys, op.queries + row * channels, indices, k, weights + row * k);
    for (int channel = Lane(); channel < channels; channel += kWarp) {
      op.output[row * channels + channel] = WeightedSum(op.keys, indices, weights + row * k, k, channel);
    }
  });
}

inline void Compute(const NeighborAttentionGrad op, const Stream& stream) {
  const int k = op.table.columns, channels = op.keys.columns;
  float* memory = Scratch<float>(stream, 2 * op.table.rows * k);
  Zero(stream, op.keys_gradient, op.keys.rows * channels);
  ForEachInWarp(stream, op.table.rows, [=] __device__(int64_t row) {
    const int32_t* indices = op.table.data + row * k;
    const float *query = op.queries + row * channels, *gradient = op.gradient + row * channels;
    float *weights = memory + 2 * row * k, *score_gradients = weights + k;
    SoftmaxWeights(op.keys, query, indices, k, weights);
    ListDots(op.keys, indices, k, gradient, 0, score_gradients);
    float along_output = 0;
    for (int channel = Lane(); channel < channels; channel += kWarp) {
      along_output = fmaf(gradient[channel], op.output[row * channels + channel], along_output);
    }
    along_output = WarpSum(along_output);
    for (int slot = Lane(); slot < k; slot += kWarp) {
      score_gradients[slot] =
          ScoreGradient(weights[slot], score_gradients[slot], along_output, AttentionScale(channels));
    }
    __syncwarp();
    for (int channel = Lane(); channel < channels; channel += kWarp) {
      op.queries_gradient[row * channels + channel] =
          WeightedSum(op.keys, indices, score_gradients, k, channel);
      const float own_gradient = gradient[channel], own_query = query[channel];
      for (int slot = 0; slot < k; ++slot) {
        if (const float* key = RowAt(op.keys, indices[slot])) {
          AddTo(op.keys_gradient, op.keys, key, channel,
                fmaf(weights[slot], own_gradient, score_gradients[slot] * own_query));
        }
      }
    }
  });
}

}  // namespace pointseg::gpu
