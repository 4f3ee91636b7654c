// The arguments of every op, as plain views of memory that the caller owns and has checked.
// docs/ops.md gives their meaning. Row splits are on the host; all else is on the device that runs the op.
#pragma once

#include <cstdint>
#include <variant>

namespace pointseg {

constexpr int64_t kMaxPoints = int64_t{1} << 30;
// A search keeps its list sorted by insertion, which costs k * k a query.
constexpr int64_t kMaxNeighbors = 1024;
constexpr int kOctants = 8;
constexpr int kMoments = 11;

// Cloud i holds rows splits[i] to splits[i + 1] of xyz.
struct Clouds {
  const float* xyz;
  const int32_t* splits;
  int64_t count;

  int32_t points() const { return splits[count]; }
};

template <class T>
struct Matrix {
  const T* data;
  int64_t rows;
  int64_t columns;
};
using Values = Matrix<float>;
// Each row lists rows of some Values. Negative entries are padding.
using Table = Matrix<int32_t>;

struct GridSample {
  Clouds points;
  float cell_size;
  uint32_t seed;
  int32_t* indices;  // Has room for every point; sample_splits tells how many are set.
  int32_t* sample_splits;
  int32_t* cells;
};

struct NearestNeighbors {
  Clouds points, queries;
  int64_t k;
  float radius;
  int32_t* indices;
  float* squared_distances;
};

struct BallQuery {
  Clouds points, queries;
  int64_t k;
  float radius;
  uint32_t seed;
  int32_t* indices;
};

struct OctantSearch {
  Clouds points;
  float radius;
  int32_t* indices;
};

struct FarthestPointSample {
  Clouds points;
  const int32_t* sample_splits;
  int32_t* indices;
};

struct Group {
  Values values;
  Table table;
  float* output;
};

struct GroupGrad {
  Values values;
  Table table;
  const float* gradient;
  float* values_gradient;
};

struct WeightedGroup {
  Values values;
  Table table;
  const float* weights;
  float* output;
};

struct WeightedGroupGrad {
  Values values;
  Table table;
  const float *weights, *gradient;
  float *values_gradient, *weights_gradient;
};

struct NeighborMax {
  Values values;
  Table table;
  float* output;
};

// Finds each argmax again from the output, so the forward pass stores none.
struct NeighborMaxGrad {
  Values values;
  Table table;
  const float *output, *gradient;
  float* values_gradient;
};

struct NeighborAttention {
  Values keys;
  Table table;
  const float* queries;
  float* output;
};

struct NeighborAttentionGrad {
  Values keys;
  Table table;
  const float *queries, *output, *gradient;
  float *keys_gradient, *queries_gradient;
};

struct NeighborMoments {
  Values points;
  Table table;
  const float* queries;
  float* output;
};

struct ChannelMoments {
  Values values;
  float *mean, *variance;
};

// In the three ops below, the [n, c] result may share memory with an [n, c] argument.
struct ChannelMomentsGrad {
  Values values;
  const float *mean, *mean_gradient, *variance_gradient;
  float* values_gradient;
};

struct ScaleShift {
  Values values;
  const float *scale, *shift;
  bool relu;
  float* output;
};

struct ScaleShiftGrad {
  Values values;
  const float *scale, *shift, *gradient;
  bool relu;
  float *values_gradient, *scale_gradient, *shift_gradient;
};

using Op = std::variant<GridSample, NearestNeighbors, BallQuery, OctantSearch, FarthestPointSample, Group,
                        GroupGrad, WeightedGroup, WeightedGroupGrad, NeighborMax, NeighborMaxGrad,
                        NeighborAttention, NeighborAttentionGrad, NeighborMoments, ChannelMoments,
                        ChannelMomentsGrad, ScaleShift, ScaleShiftGrad>;

}  // namespace pointseg
