#include "geometry/cpu.h"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace pointseg {

// cpu/kernels.cc is compiled once into each of these namespaces.
namespace baseline {
void Run(const Op& op, const Threads& threads);
}
namespace avx2 {
void Run(const Op& op, const Threads& threads);
}
namespace avx512 {
void Run(const Op& op, const Threads& threads);
}

namespace {

struct Build {
  const char* name;
  void (*run)(const Op&, const Threads&);
};

Build ChooseBuild() {
  std::vector<Build> usable = {{"baseline", baseline::Run}};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) usable.push_back({"avx2", avx2::Run});
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    usable.push_back({"avx512", avx512::Run});
  }
#endif
  const char* wanted = std::getenv("TFPOINTSEG_SIMD");
  for (const Build& build : usable) {
    if (wanted && std::strcmp(wanted, build.name) == 0) return build;
  }
  return usable.back();
}

const Build& ChosenBuild() {
  static const Build build = ChooseBuild();
  return build;
}

// Outlives ForEach, since a helper may start after all the work is done.
class Job {
 public:
  Job(int64_t tasks, const std::function<void(int64_t)>* work) : tasks_(tasks), work_(work) {}

  void Help() {
    for (int64_t task = next_++; task < tasks_; task = next_++) {
      try {
        (*work_)(task);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
      }
      if (++done_ == tasks_) {
        const std::lock_guard lock(mutex_);
        finished_.notify_one();
      }
    }
  }

  void Wait() {
    // The last task usually ends sooner than a sleeping thread wakes.
    for (int turn = 0; turn < 100 && done_ < tasks_; ++turn) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return done_ == tasks_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const int64_t tasks_;
  const std::function<void(int64_t)>* work_;
  std::atomic<int64_t> next_ = 0, done_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr failure_;
};

}  // namespace

void Threads::ForEach(int64_t tasks, const std::function<void(int64_t)>& work) const {
  const int64_t helpers = std::min<int64_t>(count, tasks) - 1;
  if (helpers <= 0) {
    for (int64_t task = 0; task < tasks; ++task) work(task);
    return;
  }
  const auto job = std::make_shared<Job>(tasks, &work);
  for (int64_t helper = 0; helper < helpers; ++helper) schedule([job] { job->Help(); });
  job->Help();
  job->Wait();
}

void RunOnCpu(const Op& op, const Threads& threads) { ChosenBuild().run(op, threads); }

const char* InstructionSet() { return ChosenBuild().name; }

}  // namespace pointseg
