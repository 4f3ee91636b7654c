// Ways to share the rows of a feature op among threads.
#pragma once

#include <stdexcept>
#include <string>

#include "geometry/cpu.h"
#include "geometry/cpu/simd.h"
#include "geometry/features.h"

namespace pointseg::POINTSEG_SIMD {

// Enough elements to be worth waking a thread for.
constexpr int64_t kElementsPerTask = 1 << 16;

inline int64_t RowsPerTask(int64_t elements_per_row) {
  return DivideUp(kElementsPerTask, Max<int64_t>(elements_per_row, 1));
}

inline int32_t HighestOf(const int32_t* indices, int64_t count) {
  int32_t highest = -1;
  for (int64_t at = 0; at < count; ++at) highest = Max(highest, indices[at]);
  return highest;
}

inline void CheckRows(const Values& values, const Table& table, int64_t begin, int64_t end) {
  const int32_t highest = HighestOf(table.data + begin * table.columns, (end - begin) * table.columns);
  if (highest < values.rows) return;
  throw std::invalid_argument("indices must be below the number of rows, " + std::to_string(values.rows) +
                              ", but one is " + std::to_string(highest));
}

// Calls work(begin, end) on ranges of the table's rows, each checked first.
template <class Work>
void ForTableRows(const Values& values, const Table& table, const Threads& threads, const Work& work) {
  threads.ForRanges(table.rows, RowsPerTask(table.columns * values.columns / 4),
                    [&](int64_t begin, int64_t end) {
                      CheckRows(values, table, begin, end);
                      work(begin, end);
                    });
}

// Harmless at any offset, in the array or not.
POINTSEG_SHARED void Prefetch(const float* array, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(array) + offset * sizeof(float)));
}

// Starts to load the rows that a later list of the table names. The hardware cannot foresee them, and without
// this the ops spend most of their time waiting.
POINTSEG_SHARED void PrefetchAhead(const float* rows, int64_t channels, const Table& table, int64_t row) {
  constexpr int kListsAhead = 4, kFloatsPerLine = 16;
  const int32_t* indices = table.data + Min(row + kListsAhead, table.rows - 1) * table.columns;
  for (int64_t channel = 0; channel < channels; channel += kFloatsPerLine) {
#pragma GCC unroll 4
    for (int64_t slot = 0; slot < table.columns; ++slot) Prefetch(rows, indices[slot] * channels + channel);
  }
}

// The rows of a gradient that one thread alone adds to.
struct OwnedRows {
  uint32_t begin, count;

  bool Has(int32_t index) const { return static_cast<uint32_t>(index) - begin < count; }

  bool HasAny(const int32_t* indices, int64_t size) const {
    uint32_t lowest = UINT32_MAX;
    for (int64_t at = 0; at < size; ++at) lowest = Min(lowest, static_cast<uint32_t>(indices[at]) - begin);
    return lowest < count;
  }
};

// Zeroes a gradient shaped like `values` and calls work(owned rows) on its parts. Each part reads the whole
// table in order, so sums need no locks and do not depend on how the rows are divided.
template <class Work>
void ForOwnedRows(const Values& values, const Table& table, float* gradient, const Threads& threads,
                  const Work& work) {
  const bool small = table.rows * table.columns * values.columns < 8 * kElementsPerTask;
  threads.ForRanges(values.rows, DivideUp(values.rows, small ? 1 : threads.count),
                    [&](int64_t begin, int64_t end) {
                      if (begin == 0) CheckRows(values, table, 0, table.rows);
                      std::fill(gradient + begin * values.columns, gradient + end * values.columns, 0.0f);
                      work(OwnedRows{static_cast<uint32_t>(begin), static_cast<uint32_t>(end - begin)});
                    });
}

// Adds term(a zero vector, table row, table entry, channel) to the gradient of each row that the table lists.
template <class Term>
void Scatter(const Values& values, const Table& table, float* gradient, const Threads& threads,
             const Term& term) {
  ForOwnedRows(values, table, gradient, threads, [=](OwnedRows owned) {
    const int64_t k = table.columns, channels = values.columns;
    const Term term_of = term;
    for (int64_t row = 0; row < table.rows; ++row) {
      if (!owned.HasAny(table.data + row * k, k)) continue;
      PrefetchAhead(gradient, channels, table, row);
      for (int64_t entry = row * k; entry < (row + 1) * k; ++entry) {
        if (!owned.Has(table.data[entry])) continue;
        float* sums = gradient + table.data[entry] * channels;
        ForChannels(channels, [&](auto zero, int64_t channel) {
          Store(sums + channel, Load<decltype(zero)>(sums + channel) + term_of(zero, row, entry, channel));
        });
      }
    }
  });
}

inline float Dot(const float* a, const float* b, int64_t channels) {
  using Wide = Vector<float, kVectorBytes / sizeof(float)>;
  using Quad = Vector<float, 4>;
  Wide wide = {};
  int64_t channel = 0;
  for (; channel + kVectorBytes / 4 <= channels; channel += kVectorBytes / 4) {
    wide += Load<Wide>(a + channel) * Load<Wide>(b + channel);
  }
  Quad quads[kVectorBytes / sizeof(Quad)], quad = {};
  memcpy(quads, &wide, sizeof(wide));
  for (const Quad part : quads) quad += part;
  float sum = (quad[0] + quad[2]) + (quad[1] + quad[3]);
  for (; channel < channels; ++channel) sum += a[channel] * b[channel];
  return sum;
}

// The sum of the listed rows, each times its weight.
inline void WeightedSum(const Values values, const int32_t* indices, const float* weights, int64_t k,
                        float* out) {
  ForTiles(values.columns, [&](auto tile) {
    using Floats = typename decltype(tile)::Floats;
    Floats sums[tile.kCount] = {};
    for (int64_t slot = 0; slot < k; ++slot) {
      if (indices[slot] < 0) continue;
      const float* source = values.data + indices[slot] * values.columns;
      tile.ForEach(
          [&](int at, int64_t channel) { sums[at] += weights[slot] * Load<Floats>(source + channel); });
    }
    tile.ForEach([&](int at, int64_t channel) { Store(out + channel, sums[at]); });
  });
}

}  // namespace pointseg::POINTSEG_SIMD
