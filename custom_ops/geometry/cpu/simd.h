// Vector types as wide as the instruction set being compiled for.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <memory>

#include "geometry/point.h"

namespace pointseg::POINTSEG_SIMD {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};
template <class T, int Count>
using Vector = typename VectorOf<T, Count>::Type;

template <class V, class T>
inline V Load(const T* from) {
  V vector;
  memcpy(&vector, from, sizeof(V));
  return vector;
}

template <class V, class T>
inline void Store(T* to, V vector) {
  memcpy(to, &vector, sizeof(V));
}

// Covers the channels with the widest vectors that fit, calling work(a zero vector, first channel).
template <int Width = kVectorBytes / sizeof(float), class Work>
POINTSEG_SHARED void ForChannels(int64_t channels, const Work& work, int64_t channel = 0) {
  for (; channel + Width <= channels; channel += Width) work(Vector<float, Width>{}, channel);
  if constexpr (Width > 1) ForChannels<Width / 4 < 2 ? 1 : Width / 2>(channels, work, channel);
}

// Adjacent vectors of channels. Handling several for each neighbour shares the look-up of its row.
template <class V, int Count>
struct Tile {
  using Floats = V;
  static constexpr int kCount = Count, kWidth = sizeof(V) / sizeof(float);

  // Calls work(number of the vector, its first channel).
  template <class Work>
  POINTSEG_SHARED void ForEach(const Work& work) const {
#pragma GCC unroll 4
    for (int vector = 0; vector < Count; ++vector) work(vector, first + vector * kWidth);
  }

  int64_t first;
};

template <class Work>
POINTSEG_SHARED void ForTiles(int64_t channels, const Work& work) {
  constexpr int kWidth = kVectorBytes / sizeof(float);
  int64_t channel = 0;
  for (; channel + 4 * kWidth <= channels; channel += 4 * kWidth)
    work(Tile<Vector<float, kWidth>, 4>{channel});
  for (; channel + 2 * kWidth <= channels; channel += 2 * kWidth)
    work(Tile<Vector<float, kWidth>, 2>{channel});
  ForChannels(channels, [&](auto zero, int64_t first) { work(Tile<decltype(zero), 1>{first}); }, channel);
}

// A search handles as many queries at once as a vector holds keys.
constexpr int kLanes = kVectorBytes / sizeof(int64_t);

struct Lanes {
  using Float = Vector<float, kLanes>;
  using Uint = Vector<uint32_t, kLanes>;
  using Key = Vector<int64_t, kLanes>;

  static Key Widen(Uint value) {
#if defined(__AVX512F__)
    return Key(_mm512_maskz_cvtepu32_epi64(0xff, __m256i(value)));
#elif defined(__AVX2__)
    return Key(_mm256_cvtepu32_epi64(__m128i(value)));
#else
    return __builtin_convertvector(value, Key);
#endif
  }
};
using Keys = Lanes::Key;

// Bit i stands for lane i.
using LaneSet = unsigned;

inline LaneSet Below(Keys a, Keys b) {
#if defined(__AVX512F__)
  return _mm512_cmplt_epi64_mask(__m512i(a), __m512i(b));
#elif defined(__AVX2__)
  return _mm256_movemask_pd(__m256d(a < b));
#else
  return (a[0] < b[0]) | (a[1] < b[1]) << 1;
#endif
}

inline Keys LaneNumbers() {
  Keys numbers;
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// Zero in the given lanes, and the highest key in the others.
inline Keys MaxOutside(LaneSet lanes) {
  return ((Keys{} + 1) << LaneNumbers() & lanes) == 0 ? Keys{} + INT64_MAX : Keys{};
}

// Unlike a std::vector, this spends no time on zeroing.
template <class T>
std::unique_ptr<T[]> Uninitialized(int64_t count) {
  return std::unique_ptr<T[]>(new T[count]);
}

}  // namespace pointseg::POINTSEG_SIMD
