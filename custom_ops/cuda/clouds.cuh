// A batch of clouds on the device, and its points in the order of a code.
#pragma once

#include <algorithm>

#include "cuda/sort.cuh"

namespace pointseg::gpu {

constexpr int kSplitsPerLaunch = 512;

struct SomeSplits {
  int32_t values[kSplitsPerLaunch];
};

// The splits travel as kernel arguments. A copy would either wait for the stream or read the host's memory
// after its owner has freed it.
inline const int32_t* Upload(const Stream& stream, const int32_t* splits, int64_t clouds) {
  int32_t* uploaded = Scratch<int32_t>(stream, clouds + 1);
  for (int64_t first = 0; first <= clouds; first += kSplitsPerLaunch) {
    const int64_t count = Min<int64_t>(kSplitsPerLaunch, clouds + 1 - first);
    SomeSplits some = {};
    std::copy_n(splits + first, count, some.values);
    ForEach(stream, count, [=] __device__(int64_t at) { uploaded[first + at] = some.values[at]; });
  }
  return uploaded;
}

struct DeviceClouds {
  DeviceClouds(const Stream& stream, const Clouds& clouds)
      : xyz(clouds.xyz),
        splits(Upload(stream, clouds.splits, clouds.count)),
        count(clouds.count),
        points(clouds.points()) {}

  __device__ int32_t CloudOf(int32_t row) const {
    int32_t low = 0, high = count;
    while (high - low > 1) {
      const int32_t middle = low + (high - low) / 2;
      (splits[middle] <= row ? low : high) = middle;
    }
    return low;
  }

  const float* xyz;
  const int32_t* splits;
  int32_t count, points;
};

constexpr uint64_t kNoCode = UINT64_MAX;

struct Order {
  const uint64_t* codes;  // By row; kNoCode for a non-finite point.
  const int32_t* rows;    // By cloud, then code, then row. So each cloud keeps its range.
};

template <class CodeOf>
Order SortByCode(const Stream& stream, const DeviceClouds clouds, const CodeOf code_of) {
  auto* codes = Scratch<uint64_t>(stream, clouds.points);
  auto* rows = Scratch<int32_t>(stream, clouds.points);
  ForEach(stream, clouds.points, [=] __device__(int64_t row) {
    const Point p = PointAt(clouds.xyz, row);
    codes[row] = IsFinite(p) ? code_of(p) : kNoCode;
    rows[row] = row;
  });
  const int32_t* by_code = SortRows(stream, codes, rows, clouds.points, 64);
  if (clouds.count == 1) return {codes, by_code};
  auto* owners = Scratch<uint64_t>(stream, clouds.points);
  ForEach(stream, clouds.points, [=] __device__(int64_t at) { owners[at] = clouds.CloudOf(by_code[at]); });
  return {codes, SortRows(stream, owners, by_code, clouds.points, 32 - __builtin_clz(clouds.count - 1))};
}

}  // namespace pointseg::gpu
