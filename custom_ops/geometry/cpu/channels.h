// The two halves of batch normalisation, with their gradients.
#pragma once

#include <vector>

#include "geometry/cpu/rows.h"

namespace pointseg::POINTSEG_SIMD {

// Channel by channel, in vectors of a length that the compiler knows.
template <class Work>
POINTSEG_SHARED void ForEachChannel(int64_t channels, const Work& work) {
  ForChannels(channels, [&](auto zero, int64_t first) {
#pragma omp simd
    for (size_t lane = 0; lane < sizeof(zero) / sizeof(float); ++lane) work(first + lane);
  });
}

template <class Arguments>
void ApplyToAll(const Arguments& arguments, const Threads& threads) {
  const Values& values = arguments.values;
  threads.ForRanges(values.rows, RowsPerTask(values.columns), [&](int64_t begin, int64_t end) {
    const Arguments op = arguments;  // A local copy, which no store can alias.
    const int64_t channels = op.values.columns;
    for (int64_t row = begin; row < end; ++row) {
      ForEachChannel(channels, [&](int64_t channel) { Apply(op, row * channels + channel, channel); });
    }
  });
}

POINTSEG_SHARED void PrefetchElement(const ChannelMoments& op, int64_t at) { Prefetch(op.values.data, at); }

POINTSEG_SHARED void PrefetchElement(const ScaleShiftGrad& op, int64_t at) {
  Prefetch(op.values.data, at), Prefetch(op.gradient, at), Prefetch(op.values_gradient, at);
}

// Rows whose sums stay in registers together.
constexpr int kRowsAtOnce = 4;

template <class Arguments, class Sum>
POINTSEG_SHARED void AddRows(const Arguments& op, int64_t begin, int64_t end, Sum* firsts, Sum* seconds) {
  ForChannels(op.values.columns, [&](auto zero, int64_t channel) {
    constexpr int kWidth = sizeof(zero) / sizeof(float);
    Sum own_firsts[kWidth] = {}, own_seconds[kWidth] = {};
    for (int64_t row = begin; row < end; ++row) {
      PrefetchElement(op, (row + 3 * kRowsAtOnce) * op.values.columns + channel);
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) {
        const auto [first, second] = Terms(op, row * op.values.columns + channel + lane, channel + lane);
        own_firsts[lane] += first, own_seconds[lane] += second;
      }
    }
#pragma omp simd
    for (int lane = 0; lane < kWidth; ++lane) {
      firsts[channel + lane] += own_firsts[lane], seconds[channel + lane] += own_seconds[lane];
    }
  });
}

// Sums blocks of rows whose size depends on the shape alone, then adds the blocks in order.
template <class Arguments>
void SumChannels(const Arguments& arguments, const Threads& threads) {
  using Sum = decltype(Terms(arguments, 0, 0).first);
  const int64_t rows = arguments.values.rows, columns = arguments.values.columns;
  const int64_t step = Max<int64_t>(RowsPerTask(columns), 64);
  std::vector<std::vector<Sum>> blocks(Max<int64_t>(DivideUp(rows, step), 1));
  threads.ForRanges(rows, step, [&](int64_t begin, int64_t end) {
    const Arguments op = arguments;
    const int64_t channels = columns;
    std::vector<Sum> sums(2 * channels);
    Sum *firsts = sums.data(), *seconds = firsts + channels;
    for (int64_t row = begin; row < end; row += kRowsAtOnce)
      AddRows(op, row, Min(row + kRowsAtOnce, end), firsts, seconds);
    blocks[begin / step] = std::move(sums);
  });
  std::vector<double> totals(2 * columns);
  for (const std::vector<Sum>& sums : blocks) {
    for (int64_t at = 0; at < 2 * columns; ++at) totals[at] += sums[at];
  }
  for (int64_t channel = 0; channel < columns; ++channel) {
    Finish(arguments, channel, {totals[channel], totals[columns + channel]});
  }
}

inline void Compute(const ChannelMoments& op, const Threads& threads) { SumChannels(op, threads); }
inline void Compute(const ChannelMomentsGrad& op, const Threads& threads) { ApplyToAll(op, threads); }
inline void Compute(const ScaleShift& op, const Threads& threads) { ApplyToAll(op, threads); }
inline void Compute(const ScaleShiftGrad& op, const Threads& threads) { SumChannels(op, threads); }

}  // namespace pointseg::POINTSEG_SIMD
