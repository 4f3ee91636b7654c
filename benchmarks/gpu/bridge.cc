// Lets ctypes run an op on either device, with no framework in between.
#include <cxxabi.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <typeinfo>

#include "cuda/gpu.h"
#include "geometry/cpu.h"

namespace pointseg {
namespace {

// The op whose struct has this name, filled from its bytes.
template <size_t Index = 0>
Op Parse(const std::string& name, const void* bytes, size_t size) {
  if constexpr (Index == std::variant_size_v<Op>) {
    throw std::invalid_argument("no op is named " + name + " and takes " + std::to_string(size) + " bytes");
  } else {
    std::variant_alternative_t<Index, Op> op;
    static const std::string own_name = abi::__cxa_demangle(typeid(op).name(), nullptr, nullptr, nullptr);
    if (own_name != "pointseg::" + name || size != sizeof(op)) return Parse<Index + 1>(name, bytes, size);
    std::memcpy(&op, bytes, size);
    return op;
  }
}

}  // namespace

extern "C" size_t pointseg_op_count() { return std::variant_size_v<Op>; }

// Runs on the CPU if there is no `scratch`. Returns null, or what went wrong.
extern "C" const char* pointseg_run(const char* name, const void* bytes, size_t size, void* stream,
                                    void* (*scratch)(size_t)) {
  static std::string failure;
  try {
    const Op op = Parse(name, bytes, size);
    if (scratch) {
      RunOnGpu(op, {stream, scratch});
    } else {
      RunOnCpu(op, {1, nullptr});
    }
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace pointseg
