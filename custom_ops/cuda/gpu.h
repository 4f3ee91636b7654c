// Runs an op on a CUDA device. This header needs no CUDA toolkit.
#pragma once

#include <cstddef>
#include <functional>

#include "geometry/ops.h"

namespace pointseg {

struct Stream {
  void* handle;  // A cudaStream_t on the current device.
  // Lends device memory, aligned as cudaMalloc's, that stays valid for the work queued by this op.
  std::function<void*(size_t bytes)> scratch;
};

// Queues the op. Only GridSample waits for the stream, as its size depends on the data. An index past the
// last row counts as padding. Throws std::runtime_error if CUDA reports an error.
void RunOnGpu(const Op& op, const Stream& stream);

}  // namespace pointseg
