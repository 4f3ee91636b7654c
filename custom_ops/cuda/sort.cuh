// The two CUB algorithms in use. They have a file of their own because they are slow to compile.
#pragma once

#include "cuda/launch.cuh"

namespace pointseg::gpu {

// The rows in stable order of the low `bits` bits of their codes, in scratch memory.
const int32_t* SortRows(const Stream& stream, const uint64_t* codes, const int32_t* rows, int32_t count,
                        int bits);

// Inclusive, in place.
void RunningSum(const Stream& stream, int32_t* values, int32_t count);

}  // namespace pointseg::gpu
