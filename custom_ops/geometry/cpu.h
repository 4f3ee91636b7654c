// Runs an op on the CPU. No result depends on the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "geometry/ops.h"

namespace pointseg {

// The caller's thread pool.
struct Threads {
  int count;
  std::function<void(std::function<void()>)> schedule;

  // Calls work(0) to work(tasks - 1). The calling thread takes part and never waits for a helper to start,
  // so calls can nest and a busy pool delays nothing.
  void ForEach(int64_t tasks, const std::function<void(int64_t)>& work) const;

  // Calls work(begin, end) on consecutive ranges of `step` items.
  template <class Work>
  void ForRanges(int64_t items, int64_t step, const Work& work) const {
    if (items <= step) return work(int64_t{0}, items);
    ForEach((items + step - 1) / step,
            [&](int64_t task) { work(task * step, std::min(items, (task + 1) * step)); });
  }
};

// Throws std::invalid_argument if a table lists a row that does not exist.
void RunOnCpu(const Op& op, const Threads& threads);

// The widest that this CPU has, unless the variable TFPOINTSEG_SIMD names a narrower one.
const char* InstructionSet();

}  // namespace pointseg
