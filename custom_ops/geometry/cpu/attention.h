// Attention over listed neighbours, whose keys are also the values.
#pragma once

#include "geometry/cpu/rows.h"

namespace pointseg::POINTSEG_SIMD {

// Leaves zero at padding.
inline void SoftmaxWeights(const Values keys, const float* query, const int32_t* indices, int64_t k,
                           float* weights) {
  const float scale = AttentionScale(keys.columns);
  float highest = -INFINITY, total = 0;
  for (int64_t slot = 0; slot < k; ++slot) {
    const float* key = RowAt(keys, indices[slot]);
    weights[slot] = key ? Dot(query, key, keys.columns) * scale : -INFINITY;
    highest = Max(weights[slot], highest);
  }
  for (int64_t slot = 0; slot < k; ++slot) {
    weights[slot] = indices[slot] < 0 ? 0 : expf(weights[slot] - highest);
    total += weights[slot];
  }
  const float share = total == 0 ? 0 : 1 / total;
  for (int64_t slot = 0; slot < k; ++slot) weights[slot] *= share;
}

inline void Compute(const NeighborAttention& op, const Threads& threads) {
  const int64_t k = op.table.columns, channels = op.keys.columns;
  ForTableRows(op.keys, op.table, threads, [&](int64_t begin, int64_t end) {
    const auto weights = Uninitialized<float>(k);
    for (int64_t row = begin; row < end; ++row) {
      const int32_t* indices = op.table.data + row * k;
      SoftmaxWeights(op.keys, op.queries + row * channels, indices, k, weights.get());
      WeightedSum(op.keys, indices, weights.get(), k, op.output + row * channels);
    }
  });
}

inline void Compute(const NeighborAttentionGrad& op, const Threads& threads) {
  const int64_t k = op.table.columns, channels = op.keys.columns, entries = op.table.rows * k;
  const auto memory = Uninitialized<float>(2 * entries);
  float *weights = memory.get(), *score_gradients = weights + entries;
  const float scale = AttentionScale(channels);
  ForTableRows(op.keys, op.table, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int32_t* indices = op.table.data + row * k;
      const float* gradient = op.gradient + row * channels;
      SoftmaxWeights(op.keys, op.queries + row * channels, indices, k, weights + row * k);
      const float along_output = Dot(gradient, op.output + row * channels, channels);
      for (int64_t entry = row * k; entry < (row + 1) * k; ++entry) {
        const float* key = RowAt(op.keys, op.table.data[entry]);
        score_gradients[entry] =
            key ? ScoreGradient(weights[entry], Dot(gradient, key, channels), along_output, scale) : 0;
      }
      WeightedSum(op.keys, indices, score_gradients + row * k, k, op.queries_gradient + row * channels);
    }
  });
  Scatter(op.keys, op.table, op.keys_gradient, threads,
          [=](auto zero, int64_t row, int64_t entry, int64_t channel) {
            const int64_t at = row * channels + channel;
            return weights[entry] * Load<decltype(zero)>(op.gradient + at) +
                   score_gradients[entry] * Load<decltype(zero)>(op.queries + at);
          });
}

}  // namespace pointseg::POINTSEG_SIMD
