// All CUDA kernels.
#include "cuda/attention.cuh"
#include "cuda/channels.cuh"
#include "cuda/grouping.cuh"
#include "cuda/sampling.cuh"
#include "cuda/search.cuh"

namespace pointseg {

void RunOnGpu(const Op& op, const Stream& stream) {
  std::visit([&](const auto& arguments) { gpu::Compute(arguments, stream); }, op);
}

}  // namespace pointseg
