// One call of an op, on any device: checked inputs, outputs, and the way to the algorithms.
// Whatever goes wrong is thrown as an absl::Status.
#pragma once

#include <algorithm>
#include <deque>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "geometry/cpu.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"

#ifdef POINTSEG_CUDA
#include "cuda/gpu.h"
#include "xla/stream_executor/stream.h"
#endif

namespace pointseg {

using Shape = std::initializer_list<int64_t>;
constexpr int64_t kAnySize = -1;

inline void ThrowIfFailed(const absl::Status& status) {
  if (!status.ok()) throw status;
}

template <class... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) throw absl::InvalidArgumentError(absl::StrCat(message...));
}

struct Attributes {
  int64_t k = 0;
  bool relu = false;
};

class Call {
 public:
  Call(tensorflow::OpKernelContext* context, const Attributes& attributes, bool on_gpu)
      : attributes(attributes), context_(context), on_gpu_(on_gpu) {}

  const Attributes attributes;

  template <class T = float>
  const T* Input(const char* name, Shape shape) const {
    return static_cast<const T*>(Checked(name, shape).data());
  }

  template <class T = float>
  Matrix<T> InputMatrix(const char* name, int64_t rows = kAnySize, int64_t columns = kAnySize) const {
    const tensorflow::Tensor& tensor = Checked(name, {rows, columns});
    Require(tensor.dim_size(0) <= kMaxPoints && tensor.dim_size(1) <= kMaxPoints, name, " may have at most ",
            kMaxPoints, " rows or columns, but has shape ", tensor.shape().DebugString());
    return {static_cast<const T*>(tensor.data()), tensor.dim_size(0), tensor.dim_size(1)};
  }

  // This and the next two read a tensor's contents, so its GPU kernel must list it as host memory.
  template <class T>
  T Scalar(const char* name) const {
    return *Input<T>(name, {});
  }

  // The result has no points.
  Clouds Splits(const char* name, int64_t clouds = kAnySize) const {
    const tensorflow::Tensor& tensor = Checked(name, {clouds == kAnySize ? kAnySize : clouds + 1});
    const auto* splits = static_cast<const int32_t*>(tensor.data());
    const int64_t size = tensor.dim_size(0);
    Require(size > 0 && splits[0] == 0, name, " must start at 0");
    Require(std::is_sorted(splits, splits + size), name, " must not decrease");
    Require(splits[size - 1] <= kMaxPoints, name, " may reach at most ", kMaxPoints);
    return {nullptr, splits, size - 1};
  }

  Clouds InputClouds(const char* name, const char* splits_name, int64_t count = kAnySize) const {
    const Values points = InputMatrix(name, kAnySize, 3);
    Clouds clouds = Splits(splits_name, count);
    Require(clouds.points() == points.rows, splits_name, " must end at the number of ", name, ", ",
            points.rows, ", but ends at ", clouds.points());
    clouds.xyz = points.data;
    return clouds;
  }

  template <class T = float>
  T* Output(int index, Shape shape) {
    tensorflow::Tensor* tensor;
    ThrowIfFailed(context_->allocate_output(index, ToTensorShape(shape), &tensor));
    return static_cast<T*>(tensor->data());
  }

  // Takes over the input's memory if nothing else needs it.
  float* OutputOver(int input, int index) {
    tensorflow::Tensor* tensor;
    ThrowIfFailed(
        context_->forward_input_or_allocate_output({input}, index, context_->input(input).shape(), &tensor));
    return static_cast<float*>(tensor->data());
  }

  // TensorFlow orders the reuse of device memory by stream, so this may be released while work is queued.
  const tensorflow::Tensor& Temporary(tensorflow::DataType type, int64_t size) {
    ThrowIfFailed(context_->allocate_temp(type, ToTensorShape({size}), &temporaries_.emplace_back()));
    return temporaries_.back();
  }

  void SetOutput(int index, const tensorflow::Tensor& tensor) { context_->set_output(index, tensor); }

  void Run(const Op& op) {
    if (on_gpu_) {
#ifdef POINTSEG_CUDA
      const auto scratch = [this](size_t bytes) { return Temporary(tensorflow::DT_UINT8, bytes).data(); };
      RunOnGpu(op, {context_->op_device_context()->stream()->platform_specific_handle().stream, scratch});
#endif
      return;
    }
    const auto* pool = context_->device()->tensorflow_cpu_worker_threads();
    RunOnCpu(op, {pool->num_threads,
                  [pool](std::function<void()> work) { pool->workers->Schedule(std::move(work)); }});
  }

 private:
  const tensorflow::Tensor& Checked(const char* name, Shape shape) const {
    const tensorflow::Tensor* tensor;
    ThrowIfFailed(context_->input(name, &tensor));
    const auto sizes = tensor->shape().dim_sizes();
    const auto fits = [](int64_t wanted, int64_t size) { return wanted == kAnySize || wanted == size; };
    if (std::equal(shape.begin(), shape.end(), sizes.begin(), sizes.end(), fits)) return *tensor;
    const auto show = [](std::string* text, int64_t size) {
      *text += size == kAnySize ? "?" : absl::StrCat(size);
    };
    throw absl::InvalidArgumentError(absl::StrCat(name, " must have shape [", absl::StrJoin(shape, ",", show),
                                                  "], but has shape ", tensor->shape().DebugString()));
  }

  static tensorflow::TensorShape ToTensorShape(Shape shape) {
    tensorflow::TensorShape result;
    ThrowIfFailed(tensorflow::TensorShape::BuildTensorShape(shape, &result));
    return result;
  }

  tensorflow::OpKernelContext* const context_;
  const bool on_gpu_;
  std::deque<tensorflow::Tensor> temporaries_;
};

}  // namespace pointseg
