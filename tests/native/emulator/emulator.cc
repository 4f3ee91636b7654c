// Runs each CUDA thread of a block as a coroutine, and replaces CUB by the standard library.
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "cuda/kernels.cu"

namespace {

enum class State { kFinished, kAtWarpBarrier, kAtBlockBarrier };

struct Thread {
  void* place[5];  // For __builtin_setjmp, which unlike swapcontext makes no system call.
  State state;
  std::vector<char> stack;
};

Thread threads[1024], scheduler, *running;
const std::function<void()>* body;
// Two buffers take turns, as early lanes make their next offer before late ones have read the last.
uint64_t offers[2][32];
int turn;

[[gnu::noipa]] void Jump(Thread& to) { __builtin_longjmp(to.place, 1); }

[[gnu::noipa]] void Switch(Thread& from, Thread& to) {
  if (!__builtin_setjmp(from.place)) Jump(to);
}

void Pause(State state) {
  running->state = state;
  Switch(*running, scheduler);
}

void Serve() {
  for (;; Pause(State::kFinished)) (*body)();
}

[[gnu::noipa]] void Resume(unsigned number) {
  running = &threads[number];
  threadIdx = dim3(number % blockDim.x, number / blockDim.x);
  if (!running->stack.empty()) return Switch(scheduler, *running);
  running->stack.resize(1 << 15);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {running->stack.data(), 0, running->stack.size()};
  makecontext(&start, Serve, 0);
  if (!__builtin_setjmp(scheduler.place)) setcontext(&start);
}

State CommonState(const Thread* first, int count) {
  if (std::all_of(first, first + count, [&](const Thread& other) { return other.state == first->state; })) {
    return first->state;
  }
  fputs("some threads skipped a barrier that others wait at\n", stderr);
  abort();
}

}  // namespace

const uint64_t* Exchange(uint64_t offer) {
  uint64_t* own = offers[turn];
  own[OwnLane()] = offer;
  Pause(State::kAtWarpBarrier);
  return own;
}

void __syncthreads() { Pause(State::kAtBlockBarrier); }

void EmulateLaunch(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  body = &kernel;
  blockDim = config.blockDim;
  const unsigned size = blockDim.x * blockDim.y;
  for (blockIdx.x = 0; blockIdx.x < config.gridDim.x; ++blockIdx.x) {
    do {
      for (unsigned first = 0; first < size; first += 32) {
        do {
          turn ^= 1;
          for (unsigned lane = 0; lane < 32; ++lane) Resume(first + lane);
        } while (CommonState(threads + first, 32) == State::kAtWarpBarrier);
      }
    } while (CommonState(threads, size) == State::kAtBlockBarrier);
  }
}

namespace pointseg::gpu {

const int32_t* SortRows(const Stream& stream, const uint64_t* codes, const int32_t* rows, int32_t count,
                        int bits) {
  int32_t* order = Scratch<int32_t>(stream, count);
  std::iota(order, order + count, 0);
  std::stable_sort(order, order + count,
                   [&](int32_t a, int32_t b) { return codes[a] << (64 - bits) < codes[b] << (64 - bits); });
  std::transform(order, order + count, order, [&](int32_t at) { return rows[at]; });
  return order;
}

void RunningSum(const Stream&, int32_t* values, int32_t count) {
  std::partial_sum(values, values + count, values);
}

}  // namespace pointseg::gpu
