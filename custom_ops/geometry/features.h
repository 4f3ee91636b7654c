// The arithmetic of the feature ops, one element or one point at a time, for CPU and CUDA alike.
#pragma once

#include "geometry/ops.h"
#include "geometry/point.h"

namespace pointseg {

// The row that an entry of a table lists, or null for padding.
POINTSEG_SHARED const float* RowAt(const Values& values, int32_t index) {
  return index >= 0 && index < values.rows ? values.data + index * values.columns : nullptr;
}

// A NaN wins, so that a diverged model shows. Tracking it apart keeps each step as short as a plain max.
template <class Float>
struct RunningMax {
  POINTSEG_SHARED void Add(Float value) {
    best = Max(value, best);
    nan = value != value ? value : nan;
  }
  POINTSEG_SHARED Float Result() const { return nan != nan ? nan : best; }

  Float best = Float{} - INFINITY, nan = {};
};

POINTSEG_SHARED float AttentionScale(int64_t channels) {
  return 1 / sqrtf(static_cast<float>(Max<int64_t>(channels, 1)));
}

// The gradient of query . key, from the key's softmax weight and two products with the output's gradient.
POINTSEG_SHARED float ScoreGradient(float weight, float gradient_dot_key, float gradient_dot_output,
                                    float scale) {
  return weight * (gradient_dot_key - gradient_dot_output) * scale;
}

POINTSEG_SHARED void WriteNeighborMoments(const NeighborMoments& op, int64_t row) {
  const int32_t* neighbors = op.table.data + row * op.table.columns;
  const Point query = PointAt(op.queries, row);
  Point sum = {0, 0, 0};
  float lowest = INFINITY, highest = -INFINITY;
  int count = 0;
  for (int64_t slot = 0; slot < op.table.columns; ++slot) {
    const float* p = RowAt(op.points, neighbors[slot]);
    if (!p) continue;
    const float dz = p[2] - query.z;
    sum = {sum.x + (p[0] - query.x), sum.y + (p[1] - query.y), sum.z + dz};
    lowest = Min(lowest, dz);
    highest = Max(highest, dz);
    ++count;
  }
  const float share = count ? 1.0f / count : 0;
  const Point mean = {sum.x * share, sum.y * share, sum.z * share};
  float xx = 0, yy = 0, zz = 0, xy = 0, xz = 0, yz = 0;
  for (int64_t slot = 0; slot < op.table.columns; ++slot) {
    const float* p = RowAt(op.points, neighbors[slot]);
    if (!p) continue;
    const float x = p[0] - query.x - mean.x, y = p[1] - query.y - mean.y, z = p[2] - query.z - mean.z;
    xx += x * x, yy += y * y, zz += z * z;
    xy += x * y, xz += x * z, yz += y * z;
  }
  float* out = op.output + row * kMoments;
  out[0] = mean.x, out[1] = mean.y, out[2] = mean.z;
  out[3] = xx * share, out[4] = yy * share, out[5] = zz * share;
  out[6] = xy * share, out[7] = xz * share, out[8] = yz * share;
  out[9] = count ? lowest : 0, out[10] = count ? highest : 0;
}

// Elementwise ops: Apply writes element `at` of the result, which lies in `channel`.

POINTSEG_SHARED void Apply(const ScaleShift& op, int64_t at, int64_t channel) {
  const float value = op.values.data[at] * op.scale[channel] + op.shift[channel];
  op.output[at] = Max(op.relu ? 0.0f : -INFINITY, value);
}

POINTSEG_SHARED void Apply(const ChannelMomentsGrad& op, int64_t at, int64_t channel) {
  const float deviation = op.values.data[at] - op.mean[channel];
  op.values_gradient[at] =
      (op.mean_gradient[channel] + 2 * deviation * op.variance_gradient[channel]) * (1.0f / op.values.rows);
}

// Ops that sum two terms down each channel: Terms gives an element's, and Finish takes a channel's totals.

template <class T>
struct TwoSums {
  T first, second;

  template <class Other>
  POINTSEG_SHARED void operator+=(const TwoSums<Other>& other) {
    first += other.first;
    second += other.second;
  }
};

// Measuring from the first row, in double, keeps the variance accurate when the mean dwarfs it.
POINTSEG_SHARED TwoSums<double> Terms(const ChannelMoments& op, int64_t at, int64_t channel) {
  const double offset = double{op.values.data[at]} - op.values.data[channel];
  return {offset, offset * offset};
}

POINTSEG_SHARED void Finish(const ChannelMoments& op, int64_t channel, TwoSums<double> totals) {
  const double count = Max<int64_t>(op.values.rows, 1);
  const double offset = totals.first / count;
  op.mean[channel] = op.values.rows ? op.values.data[channel] + offset : 0;
  op.variance[channel] = Max(0.0, totals.second / count - offset * offset);
}

POINTSEG_SHARED TwoSums<float> Terms(const ScaleShiftGrad& op, int64_t at, int64_t channel) {
  const float value = op.values.data[at], scale = op.scale[channel], incoming = op.gradient[at];
  const float gradient = value * scale + op.shift[channel] <= (op.relu ? 0.0f : NAN) ? 0.0f : incoming;
  op.values_gradient[at] = gradient * scale;
  return {gradient * value, gradient};
}

POINTSEG_SHARED void Finish(const ScaleShiftGrad& op, int64_t channel, TwoSums<double> totals) {
  op.scale_gradient[channel] = totals.first;
  op.shift_gradient[channel] = totals.second;
}

}  // namespace pointseg
