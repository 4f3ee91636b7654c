// Attention over listed neighbours, whose keys are also the values.
#pragma once

#include "geometry/cpu/rows.h"

namespace pointseg::POINTSEG_SIMD {

// exp(x) for x <= 0, to about 2e-7 of its value. Unlike libm's, the compiler can vectorise it.
inline float ExpOfNegative(float x) {
  constexpr float kRounder = 0x1.8p23f, kLog2High = 0x1.62e4p-1f, kLog2Low = 0x1.7f7d1cp-20f;
  // The sum rounds x / log(2) to an integer, which it leaves in its low bits.
  const float shifted = x * static_cast<float>(M_LOG2E) + kRounder, exponent = shifted - kRounder;
  const float r = x - exponent * kLog2High - exponent * kLog2Low;
  const float series =
      1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
  return x < -87 ? 0 : series * BitCast<float>((BitCast<uint32_t>(shifted) + 127) << 23);
}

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
#pragma omp simd reduction(+ : total)
  for (int64_t slot = 0; slot < k; ++slot) {
    const float weight = ExpOfNegative(weights[slot] - highest);
    weights[slot] = indices[slot] < 0 ? 0 : weight;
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
      PrefetchAhead(op.keys.data, channels, op.table, row);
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
      PrefetchAhead(op.keys.data, channels, op.table, row);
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
