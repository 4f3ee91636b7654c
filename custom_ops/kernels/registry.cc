// Registers every op's kernel for the CPU and, in a CUDA build, for the GPU. The same class serves both.
#include <new>
#include <stdexcept>

#include "kernels/feature_ops.h"
#include "kernels/point_ops.h"

namespace pointseg {
namespace {

template <void (*Body)(Call&)>
class Kernel : public tensorflow::OpKernel {
 public:
  explicit Kernel(tensorflow::OpKernelConstruction* context)
      : OpKernel(context), on_gpu_(context->device_type() == tensorflow::DeviceType(tensorflow::DEVICE_GPU)) {
    if (context->HasAttr("k")) OP_REQUIRES_OK(context, context->GetAttr("k", &attributes_.k));
    if (context->HasAttr("relu")) OP_REQUIRES_OK(context, context->GetAttr("relu", &attributes_.relu));
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    try {
      Call call(context, attributes_, on_gpu_);
      Body(call);
    } catch (const absl::Status& status) {
      context->SetStatus(status);
    } catch (const std::invalid_argument& error) {
      context->SetStatus(absl::InvalidArgumentError(error.what()));
    } catch (const std::bad_alloc&) {
      context->SetStatus(absl::ResourceExhaustedError("out of memory"));
    } catch (const std::exception& error) {
      context->SetStatus(absl::InternalError(error.what()));
    }
  }

 private:
  const bool on_gpu_;
  Attributes attributes_;
};

#define REGISTER_ON(device, op, host_memory) \
  REGISTER_KERNEL_BUILDER(Name("Pointseg" #op).Device(tensorflow::device) host_memory, Kernel<Call##op>)

#ifdef POINTSEG_CUDA
#define REGISTER(op, host_memory) \
  REGISTER_ON(DEVICE_CPU, op, );  \
  REGISTER_ON(DEVICE_GPU, op, host_memory)
#else
#define REGISTER(op, host_memory) REGISTER_ON(DEVICE_CPU, op, )
#endif

#define HOST(argument) .HostMemory(#argument)

REGISTER(GridSample, HOST(row_splits) HOST(cell_size) HOST(seed) HOST(sample_splits));
REGISTER(NearestNeighbors, HOST(row_splits) HOST(query_splits) HOST(radius));
REGISTER(BallQuery, HOST(row_splits) HOST(query_splits) HOST(radius) HOST(seed));
REGISTER(OctantSearch, HOST(row_splits) HOST(radius));
REGISTER(FarthestPointSample, HOST(row_splits) HOST(sample_splits));
REGISTER(Group, );
REGISTER(GroupGrad, );
REGISTER(WeightedGroup, );
REGISTER(WeightedGroupGrad, );
REGISTER(NeighborMax, );
REGISTER(NeighborMaxGrad, );
REGISTER(NeighborAttention, );
REGISTER(NeighborAttentionGrad, );
REGISTER(NeighborMoments, );
REGISTER(ChannelMoments, );
REGISTER(ChannelMomentsGrad, );
REGISTER(ScaleShift, );
REGISTER(ScaleShiftGrad, );

}  // namespace
}  // namespace pointseg

// What `tfpointseg doctor` reports about this build.
extern "C" const char* pointseg_instruction_set() { return pointseg::InstructionSet(); }

extern "C" const char* pointseg_gpu_architectures() {
#ifdef POINTSEG_CUDA
  return POINTSEG_CUDA;
#else
  return "";
#endif
}
