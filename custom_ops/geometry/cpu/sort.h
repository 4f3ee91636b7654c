// Puts the finite points of a cloud in the order of a code.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "geometry/cpu.h"
#include "geometry/cpu/simd.h"

namespace pointseg::POINTSEG_SIMD {

// Enough points to be worth waking a thread for, when each takes a few nanoseconds.
constexpr int64_t kPointsPerTask = 1 << 15;

template <class Code>
struct Coded {
  Code code;
  int32_t index;
};

// Lists rows begin to end, the finite ones first and in order, and returns how many those are.
template <class Item>
int32_t ListFiniteFirst(const float* xyz, int32_t begin, int32_t end, Item* items) {
  int32_t finite = 0, last = end - begin;
  for (int32_t row = begin; row < end; ++row)
    items[IsFinite(PointAt(xyz, row)) ? finite++ : --last].index = row;
  return finite;
}

template <class Item>
Box BoundsOf(const float* xyz, const Item* items, int64_t count) {
  using Corner = Vector<float, 4>;
  Corner low = Corner{} + INFINITY, high = -low;
  int32_t first = kNoIndex;
  for (int64_t i = 0; i < count; ++i) {
    const Point p = PointAt(xyz, items[i].index);
    low = Min(low, Corner{p.x, p.y, p.z});
    high = Max(high, Corner{p.x, p.y, p.z});
    first = Min(first, items[i].index);
  }
  return {{low[0], low[1], low[2]}, {high[0], high[1], high[2]}, first};
}

// One stable pass of a radix sort.
template <class Item, class Digit>
void SortByDigit(const Item* from, Item* to, int64_t count, int buckets, Digit digit,
                 const Threads& threads) {
  const int64_t step = Max(kPointsPerTask, DivideUp(count, threads.count));
  const int64_t parts = DivideUp(count, step);
  std::vector<uint32_t> places(parts * buckets);
  threads.ForRanges(count, step, [&](int64_t begin, int64_t end) {
    uint32_t* counts = &places[begin / step * buckets];
    const Digit digit_of = digit;
    for (int64_t i = begin; i < end; ++i) ++counts[digit_of(from[i])];
  });
  uint32_t total = 0;
  for (int bucket = 0; bucket < buckets; ++bucket) {
    for (int64_t part = 0; part < parts; ++part)
      total += std::exchange(places[part * buckets + bucket], total);
  }
  threads.ForRanges(count, step, [&](int64_t begin, int64_t end) {
    uint32_t* next = &places[begin / step * buckets];
    const Digit digit_of = digit;
    for (int64_t i = begin; i < end; ++i) to[next[digit_of(from[i])]++] = from[i];
  });
}

// Gives each item its point's code, of at most `bits` bits, and sorts. Indices that came ascending stay so on
// ties.
template <class Item, class CodeOf>
void SortByCode(const float* xyz, Item* items, int64_t count, int bits, CodeOf code_of,
                const Threads& threads) {
  threads.ForRanges(count, kPointsPerTask, [&](int64_t begin, int64_t end) {
    // Staging a batch by axis lets the compiler vectorise the codes.
    constexpr int kBatch = 64;
    float x[kBatch], y[kBatch], z[kBatch];
    decltype(items->code) codes[kBatch];
    for (Item* batch = items + begin; batch < items + end; batch += kBatch) {
      const int size = Min<int64_t>(kBatch, items + end - batch);
      for (int i = 0; i < size; ++i) {
        const Point p = PointAt(xyz, batch[i].index);
        x[i] = p.x, y[i] = p.y, z[i] = p.z;
      }
      for (int i = 0; i < size; ++i) codes[i] = code_of(Point{x[i], y[i], z[i]});
      for (int i = 0; i < size; ++i) batch[i].code = codes[i];
    }
  });
  if (count < 128) {
    return std::sort(items, items + count, [](const Item& a, const Item& b) {
      return a.code != b.code ? a.code < b.code : a.index < b.index;
    });
  }
  const int passes = DivideUp(bits, count < 2048 ? 8 : 11), digit_bits = DivideUp(bits, passes);
  const auto spare = Uninitialized<Item>(count);
  Item *from = items, *to = spare.get();
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [shift, mask = (1 << digit_bits) - 1](const Item& item) {
      return item.code >> shift & mask;
    };
    SortByDigit(from, to, count, 1 << digit_bits, digit, threads);
    std::swap(from, to);
  }
  if (from != items) std::copy_n(from, count, items);
}

}  // namespace pointseg::POINTSEG_SIMD
