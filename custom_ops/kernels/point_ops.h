// The arguments of the samplers and searches, checked once for all devices.
#pragma once

#include <cmath>

#include "kernels/call.h"

namespace pointseg {

inline float Radius(const Call& call) {
  const float radius = call.Scalar<float>("radius");
  Require(radius >= 0, "radius must be zero or more, but is ", radius);
  return radius;
}

inline uint32_t Seed(const Call& call) { return call.Scalar<int64_t>("seed"); }

inline int64_t NeighborCount(const Call& call) {
  Require(call.attributes.k <= kMaxNeighbors, "k may be at most ", kMaxNeighbors, ", but is ",
          call.attributes.k);
  return call.attributes.k;
}

inline void CallGridSample(Call& call) {
  const Clouds points = call.InputClouds("points", "row_splits");
  const float cell_size = call.Scalar<float>("cell_size");
  Require(cell_size > 0 && std::isfinite(cell_size), "cell_size must be positive and finite, but is ",
          cell_size);
  const tensorflow::Tensor& indices = call.Temporary(tensorflow::DT_INT32, points.points());
  int32_t* sample_splits = call.Output<int32_t>(1, {points.count + 1});
  call.Run(GridSample{points, cell_size, Seed(call), static_cast<int32_t*>(indices.data()), sample_splits,
                      call.Output<int32_t>(2, {points.points()})});
  call.SetOutput(0, indices.Slice(0, sample_splits[points.count]));
}

inline void CallNearestNeighbors(Call& call) {
  const Clouds points = call.InputClouds("points", "row_splits");
  const Clouds queries = call.InputClouds("queries", "query_splits", points.count);
  const int64_t k = NeighborCount(call);
  call.Run(NearestNeighbors{points, queries, k, Radius(call), call.Output<int32_t>(0, {queries.points(), k}),
                            call.Output(1, {queries.points(), k})});
}

inline void CallBallQuery(Call& call) {
  const Clouds points = call.InputClouds("points", "row_splits");
  const Clouds queries = call.InputClouds("queries", "query_splits", points.count);
  const int64_t k = NeighborCount(call);
  call.Run(BallQuery{points, queries, k, Radius(call), Seed(call),
                     call.Output<int32_t>(0, {queries.points(), k})});
}

inline void CallOctantSearch(Call& call) {
  const Clouds points = call.InputClouds("points", "row_splits");
  call.Run(OctantSearch{points, Radius(call), call.Output<int32_t>(0, {points.points(), kOctants})});
}

inline void CallFarthestPointSample(Call& call) {
  const Clouds points = call.InputClouds("points", "row_splits");
  const Clouds samples = call.Splits("sample_splits", points.count);
  call.Run(FarthestPointSample{points, samples.splits, call.Output<int32_t>(0, {samples.points()})});
}

}  // namespace pointseg
