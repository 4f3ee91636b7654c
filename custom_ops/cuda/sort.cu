#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/sort.cuh"

namespace pointseg::gpu {
namespace {

// CUB's first call only reports how much memory the second needs.
template <class Algorithm>
void WithScratch(const Stream& stream, const Algorithm& algorithm) {
  size_t bytes = 0;
  Check(algorithm(nullptr, bytes));
  Check(algorithm(Scratch<char>(stream, bytes), bytes));
}

}  // namespace

const int32_t* SortRows(const Stream& stream, const uint64_t* codes, const int32_t* rows, int32_t count,
                        int bits) {
  auto* sorted_codes = Scratch<uint64_t>(stream, count);
  auto* sorted_rows = Scratch<int32_t>(stream, count);
  WithScratch(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, codes, sorted_codes, rows, sorted_rows, count, 0,
                                           bits, Handle(stream));
  });
  return sorted_rows;
}

void RunningSum(const Stream& stream, int32_t* values, int32_t count) {
  WithScratch(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, values, values, count, Handle(stream));
  });
}

}  // namespace pointseg::gpu
