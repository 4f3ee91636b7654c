// Gathers, weighted sums, maxima and moments over listed neighbours, with their gradients.
#pragma once

#include <vector>

#include "geometry/cpu/rows.h"

namespace pointseg::POINTSEG_SIMD {

inline void Compute(const Group& op, const Threads& threads) {
  ForTableRows(op.values, op.table, threads, [&](int64_t begin, int64_t end) {
    const int64_t k = op.table.columns, channels = op.values.columns;
    for (int64_t entry = begin * k; entry < end * k; ++entry) {
      const float* source = RowAt(op.values, op.table.data[entry]);
      float* out = op.output + entry * channels;
      ForChannels(channels, [&](auto zero, int64_t channel) {
        Store(out + channel, source ? Load<decltype(zero)>(source + channel) : zero);
      });
    }
  });
}

inline void Compute(const GroupGrad& op, const Threads& threads) {
  Scatter(op.values, op.table, op.values_gradient, threads,
          [op](auto zero, int64_t, int64_t entry, int64_t channel) {
            return Load<decltype(zero)>(op.gradient + entry * op.values.columns + channel);
          });
}

inline void Compute(const WeightedGroup& op, const Threads& threads) {
  const int64_t k = op.table.columns;
  ForTableRows(op.values, op.table, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      WeightedSum(op.values, op.table.data + row * k, op.weights + row * k, k,
                  op.output + row * op.values.columns);
    }
  });
}

inline void Compute(const WeightedGroupGrad& op, const Threads& threads) {
  const int64_t k = op.table.columns, channels = op.values.columns;
  ForTableRows(op.values, op.table, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t entry = row * k; entry < (row + 1) * k; ++entry) {
        const float* source = RowAt(op.values, op.table.data[entry]);
        op.weights_gradient[entry] = source ? Dot(source, op.gradient + row * channels, channels) : 0;
      }
    }
  });
  Scatter(op.values, op.table, op.values_gradient, threads,
          [=](auto zero, int64_t row, int64_t entry, int64_t channel) {
            return op.weights[entry] * Load<decltype(zero)>(op.gradient + row * channels + channel);
          });
}

// Copies a list with its first neighbour in place of any padding, which changes no maximum and spares the
// inner loops a branch. False if the list is empty.
inline bool FillPadding(const int32_t* indices, int64_t k, int32_t* filled) {
  const int32_t* first = std::find_if(indices, indices + k, [](int32_t index) { return index >= 0; });
  if (first == indices + k) return false;
  const int32_t stand_in = *first;
  for (int64_t slot = 0; slot < k; ++slot) filled[slot] = indices[slot] < 0 ? stand_in : indices[slot];
  return true;
}

inline void Compute(const NeighborMax& op, const Threads& threads) {
  ForTableRows(op.values, op.table, threads, [&](int64_t begin, int64_t end) {
    const int64_t k = op.table.columns, channels = op.values.columns;
    const float* values = op.values.data;
    const auto neighbors = Uninitialized<int32_t>(k);
    for (int64_t row = begin; row < end; ++row) {
      float* out = op.output + row * channels;
      if (!FillPadding(op.table.data + row * k, k, neighbors.get())) {
        std::fill_n(out, channels, 0.0f);
        continue;
      }
      ForChannels(channels, [&](auto zero, int64_t channel) {
        auto best = zero - INFINITY;
        for (int64_t slot = 0; slot < k; ++slot) {
          best = Larger(best, Load<decltype(zero)>(values + neighbors[slot] * channels + channel));
        }
        Store(out + channel, best);
      });
    }
  });
}

// A max's gradient goes to the first neighbour that equals it: that one takes all of `unclaimed`.
template <class Float>
inline Float Claim(Float value, Float maximum, Float& unclaimed) {
  const Float share = value == maximum ? unclaimed : Float{};
  unclaimed = value == maximum ? Float{} : unclaimed;
  return share;
}

inline void Compute(const NeighborMaxGrad& op, const Threads& threads) {
  ForOwnedRows(op.values, op.table, op.values_gradient, threads, [&](OwnedRows owned) {
    const int64_t k = op.table.columns, channels = op.values.columns;
    const auto neighbors = Uninitialized<int32_t>(k);
    const auto sources = Uninitialized<const float*>(k);
    const auto targets = Uninitialized<float*>(k);
    // Takes the shares of rows that other threads own.
    std::vector<float> sink(channels);
    for (int64_t row = 0; row < op.table.rows; ++row) {
      const int32_t* indices = op.table.data + row * k;
      if (!owned.HasAny(indices, k)) continue;
      FillPadding(indices, k, neighbors.get());
      for (int64_t slot = 0; slot < k; ++slot) {
        // Another thread may not have reported a bad index yet.
        const int64_t offset = Min<int64_t>(neighbors[slot], op.values.rows - 1) * channels;
        sources[slot] = op.values.data + offset;
        targets[slot] = owned.Has(neighbors[slot]) ? op.values_gradient + offset : sink.data();
      }
      ForChannels(channels, [&, from = sources.get(), to = targets.get()](auto zero, int64_t channel) {
        using Floats = decltype(zero);
        const Floats maximum = Load<Floats>(op.output + row * channels + channel);
        Floats unclaimed = Load<Floats>(op.gradient + row * channels + channel);
        for (int64_t slot = 0; slot < k; ++slot) {
          float* sum = to[slot] + channel;
          Store(sum, Load<Floats>(sum) + Claim(Load<Floats>(from[slot] + channel), maximum, unclaimed));
        }
      });
    }
  });
}

inline void Compute(const NeighborMoments& op, const Threads& threads) {
  ForTableRows(op.points, op.table, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) WriteNeighborMoments(op, row);
  });
}

}  // namespace pointseg::POINTSEG_SIMD
