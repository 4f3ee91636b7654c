// All CPU kernels. The build compiles this file once for each instruction set, named by POINTSEG_SIMD.
#include "geometry/cpu/attention.h"
#include "geometry/cpu/channels.h"
#include "geometry/cpu/grouping.h"
#include "geometry/cpu/sampling.h"
#include "geometry/cpu/search.h"

namespace pointseg::POINTSEG_SIMD {

void Run(const Op& op, const Threads& threads) {
  std::visit([&](const auto& arguments) { Compute(arguments, threads); }, op);
}

}  // namespace pointseg::POINTSEG_SIMD
