// Takes the place of geometry/cpu.cc, so that TensorFlow's CPU device runs the emulated CUDA kernels.
#include <mutex>
#include <vector>

#include "cuda/gpu.h"
#include "geometry/cpu.h"

namespace pointseg {

void RunOnCpu(const Op& op, const Threads&) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  std::vector<std::vector<char>> lent;
  // Scratch memory comes dirty, as it does on a GPU.
  RunOnGpu(op, {nullptr, [&](size_t bytes) { return lent.emplace_back(bytes, 0x5a).data(); }});
}

const char* InstructionSet() { return "emulated CUDA"; }

}  // namespace pointseg
