// The ops' signatures and static shapes.
#include "geometry/ops.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace pointseg {
namespace {

using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;

// The kernels check the ranks, so that a bad tensor gives the same message in a graph as outside one.
DimensionHandle Size(InferenceContext* c, int input, int axis) {
  return c->Rank(c->input(input)) > axis ? c->Dim(c->input(input), axis) : c->UnknownDim();
}

// Output i has the shape of the i-th input named.
template <int... Inputs>
absl::Status ShapedLike(InferenceContext* c) {
  int output = 0;
  (c->set_output(output++, c->input(Inputs)), ...);
  return absl::OkStatus();
}

template <int Input, int Columns>
absl::Status RowsOf(InferenceContext* c) {
  c->set_output(0, c->Matrix(Size(c, Input, 0), Columns));
  return absl::OkStatus();
}

absl::Status QueriesByK(InferenceContext* c) {
  int64_t k;
  TF_RETURN_IF_ERROR(c->GetAttr("k", &k));
  for (int output = 0; output < c->num_outputs(); ++output)
    c->set_output(output, c->Matrix(Size(c, 2, 0), k));
  return absl::OkStatus();
}

absl::Status ListsByChannels(InferenceContext* c) {
  c->set_output(0, c->Matrix(Size(c, 1, 0), Size(c, 0, 1)));
  return absl::OkStatus();
}

REGISTER_OP("PointsegGridSample")
    .Input("points: float")
    .Input("row_splits: int32")
    .Input("cell_size: float")
    .Input("seed: int64")
    .Output("indices: int32")
    .Output("sample_splits: int32")
    .Output("cells: int32")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Vector(c->UnknownDim()));
      c->set_output(1, c->Vector(Size(c, 1, 0)));
      c->set_output(2, c->Vector(Size(c, 0, 0)));
      return absl::OkStatus();
    });

REGISTER_OP("PointsegNearestNeighbors")
    .Input("points: float")
    .Input("row_splits: int32")
    .Input("queries: float")
    .Input("query_splits: int32")
    .Input("radius: float")
    .Attr("k: int >= 1")
    .Output("indices: int32")
    .Output("squared_distances: float")
    .SetShapeFn(QueriesByK);

REGISTER_OP("PointsegBallQuery")
    .Input("points: float")
    .Input("row_splits: int32")
    .Input("queries: float")
    .Input("query_splits: int32")
    .Input("radius: float")
    .Input("seed: int64")
    .Attr("k: int >= 1")
    .Output("indices: int32")
    .SetShapeFn(QueriesByK);

REGISTER_OP("PointsegOctantSearch")
    .Input("points: float")
    .Input("row_splits: int32")
    .Input("radius: float")
    .Output("indices: int32")
    .SetShapeFn(RowsOf<0, kOctants>);

REGISTER_OP("PointsegFarthestPointSample")
    .Input("points: float")
    .Input("row_splits: int32")
    .Input("sample_splits: int32")
    .Output("indices: int32")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Vector(c->UnknownDim()));
      return absl::OkStatus();
    });

REGISTER_OP("PointsegGroup")
    .Input("values: float")
    .Input("indices: int32")
    .Output("output: float")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->MakeShape({Size(c, 1, 0), Size(c, 1, 1), Size(c, 0, 1)}));
      return absl::OkStatus();
    });

REGISTER_OP("PointsegGroupGrad")
    .Input("values: float")
    .Input("indices: int32")
    .Input("gradient: float")
    .Output("values_gradient: float")
    .SetShapeFn(ShapedLike<0>);

REGISTER_OP("PointsegWeightedGroup")
    .Input("values: float")
    .Input("indices: int32")
    .Input("weights: float")
    .Output("output: float")
    .SetShapeFn(ListsByChannels);

REGISTER_OP("PointsegWeightedGroupGrad")
    .Input("values: float")
    .Input("indices: int32")
    .Input("weights: float")
    .Input("gradient: float")
    .Output("values_gradient: float")
    .Output("weights_gradient: float")
    .SetShapeFn(ShapedLike<0, 2>);

REGISTER_OP("PointsegNeighborMax")
    .Input("values: float")
    .Input("indices: int32")
    .Output("output: float")
    .SetShapeFn(ListsByChannels);

REGISTER_OP("PointsegNeighborMaxGrad")
    .Input("values: float")
    .Input("indices: int32")
    .Input("output: float")
    .Input("gradient: float")
    .Output("values_gradient: float")
    .SetShapeFn(ShapedLike<0>);

REGISTER_OP("PointsegNeighborAttention")
    .Input("queries: float")
    .Input("keys: float")
    .Input("indices: int32")
    .Output("output: float")
    .SetShapeFn(ShapedLike<0>);

REGISTER_OP("PointsegNeighborAttentionGrad")
    .Input("queries: float")
    .Input("keys: float")
    .Input("indices: int32")
    .Input("output: float")
    .Input("gradient: float")
    .Output("queries_gradient: float")
    .Output("keys_gradient: float")
    .SetShapeFn(ShapedLike<0, 1>);

REGISTER_OP("PointsegNeighborMoments")
    .Input("points: float")
    .Input("queries: float")
    .Input("indices: int32")
    .Output("moments: float")
    .SetShapeFn(RowsOf<2, kMoments>);

REGISTER_OP("PointsegChannelMoments")
    .Input("values: float")
    .Output("mean: float")
    .Output("variance: float")
    .SetShapeFn([](InferenceContext* c) {
      for (const int output : {0, 1}) c->set_output(output, c->Vector(Size(c, 0, 1)));
      return absl::OkStatus();
    });

REGISTER_OP("PointsegChannelMomentsGrad")
    .Input("values: float")
    .Input("mean: float")
    .Input("mean_gradient: float")
    .Input("variance_gradient: float")
    .Output("values_gradient: float")
    .SetShapeFn(ShapedLike<0>);

REGISTER_OP("PointsegScaleShift")
    .Input("values: float")
    .Input("scale: float")
    .Input("shift: float")
    .Attr("relu: bool")
    .Output("output: float")
    .SetShapeFn(ShapedLike<0>);

REGISTER_OP("PointsegScaleShiftGrad")
    .Input("values: float")
    .Input("scale: float")
    .Input("shift: float")
    .Input("gradient: float")
    .Attr("relu: bool")
    .Output("values_gradient: float")
    .Output("scale_gradient: float")
    .Output("shift_gradient: float")
    .SetShapeFn(ShapedLike<0, 1, 2>);

}  // namespace
}  // namespace pointseg
