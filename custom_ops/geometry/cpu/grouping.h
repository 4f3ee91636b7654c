// Gathers, weighted sums, maxima and moments over listed neighbours, with their gradients.
#pragma once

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

inline void Compute(const NeighborMax& op, const Threads& threads) {
  ForTableRows(op.values, op.table, threads, [&](int64_t begin, int64_t end) {
    const int64_t k = op.table.columns, channels = op.values.columns;
    const float* values = op.values.data;
    for (int64_t row = begin; row < end; ++row) {
      const int32_t* indices = op.table.data + row * k;
      float* out = op.output + row * channels;
      PrefetchAhead(values, channels, op.table, row);
      const int32_t highest = HighestOf(indices, k);
      if (highest < 0) {
        std::fill_n(out, channels, 0.0f);
        continue;
      }
      ForTiles(channels, [&](auto tile) {
        using Floats = typename decltype(tile)::Floats;
        RunningMax<Floats> maxima[tile.kCount];
        for (int64_t slot = 0; slot < k; ++slot) {
          // Padding is huge when unsigned, so it repeats the highest row: that changes no maximum and needs
          // no branch.
          const float* source = values + Min<uint32_t>(indices[slot], highest) * channels;
          tile.ForEach([&](int at, int64_t channel) { maxima[at].Add(Load<Floats>(source + channel)); });
        }
        tile.ForEach([&](int at, int64_t channel) { Store(out + channel, maxima[at].Result()); });
      });
    }
  });
}

// Passes each channel's gradient to the first listed row that equals the maximum, if this thread owns that
// row.
inline void RouteToMaxima(const NeighborMaxGrad op, int64_t row, OwnedRows owned) {
  const int64_t k = op.table.columns, channels = op.values.columns;
  ForTiles(channels, [&](auto tile) {
    using Floats = typename decltype(tile)::Floats;
    Floats maxima[tile.kCount], unclaimed[tile.kCount];
    tile.ForEach([&](int at, int64_t channel) {
      maxima[at] = Load<Floats>(op.output + row * channels + channel);
      unclaimed[at] = Load<Floats>(op.gradient + row * channels + channel);
    });
    for (int64_t entry = row * k; entry < (row + 1) * k; ++entry) {
      const int32_t index = op.table.data[entry];
      const float* source = RowAt(op.values, index);
      if (!source) continue;
      const bool is_owned = owned.Has(index);
      float* sums = op.values_gradient + index * channels;
      tile.ForEach([&](int at, int64_t channel) {
        const auto wins = Load<Floats>(source + channel) == maxima[at];
        if (is_owned) Store(sums + channel, Load<Floats>(sums + channel) + (wins ? unclaimed[at] : Floats{}));
        unclaimed[at] = wins ? Floats{} : unclaimed[at];
      });
    }
  });
}

inline void Compute(const NeighborMaxGrad& op, const Threads& threads) {
  ForOwnedRows(op.values, op.table, op.values_gradient, threads, [&](OwnedRows owned) {
    for (int64_t row = 0; row < op.table.rows; ++row) {
      if (!owned.HasAny(op.table.data + row * op.table.columns, op.table.columns)) continue;
      PrefetchAhead(op.values.data, op.values.columns, op.table, row);
      PrefetchAhead(op.values_gradient, op.values.columns, op.table, row);
      RouteToMaxima(op, row, owned);
    }
  });
}

inline void Compute(const NeighborMoments& op, const Threads& threads) {
  ForTableRows(op.points, op.table, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) WriteNeighborMoments(op, row);
  });
}

}  // namespace pointseg::POINTSEG_SIMD
