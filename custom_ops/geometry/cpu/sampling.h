// Grid sampling and farthest point sampling.
#pragma once

#include "geometry/cpu/tree.h"
#include "geometry/ranking.h"

namespace pointseg::POINTSEG_SIMD {

// The bits an axis needs for cells on both sides of zero.
inline int GridBits(const Box& box, float cell_size) {
  int bits = 1;
  for (const float coordinate : {box.low.x, box.low.y, box.low.z, box.high.x, box.high.y, box.high.z}) {
    const int32_t cell = CellAlong(coordinate, cell_size);
    while (Max(cell, ~cell) >> (bits - 1)) ++bits;
  }
  return bits;
}

// Writes the picks from row `begin` on, numbers the cells from zero, and returns their count.
inline int32_t SampleCloud(const GridSample& op, int32_t begin, int32_t end, const Threads& threads) {
  const float* xyz = op.points.xyz;
  const auto items = Uninitialized<Coded<uint64_t>>(end - begin);
  const int32_t finite = ListFiniteFirst(xyz, begin, end, items.get());
  for (int32_t at = finite; at < end - begin; ++at) op.cells[items[at].index] = -1;
  const int bits = GridBits(BoundsOf(xyz, items.get(), finite), op.cell_size);
  const auto code_of = [cell_size = op.cell_size, reach = 1 << (bits - 1)](Point p) {
    return CellCode(p, cell_size, reach);
  };
  SortByCode(xyz, items.get(), finite, 3 * bits, code_of, threads);

  int32_t cell = -1;
  int64_t pick = kNoKey;
  uint64_t code = UINT64_MAX;
  for (int32_t at = 0; at < finite; ++at) {
    const int32_t index = items[at].index;
    const int64_t opens_cell = std::exchange(code, items[at].code) != items[at].code;
    cell += opens_cell;
    pick = Min(pick | (-opens_cell & kNoKey), PickKey(PointAt(xyz, index), index, op.seed));
    op.indices[begin + cell] = IndexOf(pick);
    op.cells[index] = cell;
  }
  return cell + 1;
}

inline void Compute(const GridSample& op, const Threads& threads) {
  const int32_t* splits = op.points.splits;
  threads.ForEach(op.points.count, [&](int64_t cloud) {
    op.sample_splits[cloud + 1] = SampleCloud(op, splits[cloud], splits[cloud + 1], threads);
  });
  op.sample_splits[0] = 0;
  for (int64_t cloud = 0; cloud < op.points.count; ++cloud) {
    const int32_t first = op.sample_splits[cloud], count = op.sample_splits[cloud + 1];
    const int32_t begin = splits[cloud], end = splits[cloud + 1];
    op.sample_splits[cloud + 1] += first;
    if (count) memmove(op.indices + first, op.indices + begin, count * sizeof(int32_t));
    if (!first) continue;
    for (int32_t row = begin; row < end; ++row) op.cells[row] += op.cells[row] < 0 ? 0 : first;
  }
}

// Keeps each point's distance to the samples, and each node's highest, so a new sample visits few nodes.
class FarthestPoints {
 public:
  FarthestPoints(const Clouds& points, int64_t cloud, const Threads& threads)
      : xyz_(points.xyz), tree_(points, cloud, 64, threads), highest_(tree_.nodes().size()) {
    const int32_t padded = tree_.finite() + kLanes;
    x_.resize(padded), y_.resize(padded), z_.resize(padded), keys_.resize(padded);
    for (int32_t at = 0; at < tree_.finite(); ++at) {
      const Point p = tree_.point(at);
      x_[at] = p.x, y_[at] = p.y, z_[at] = p.z;
      keys_[at] = FarKey(INFINITY, tree_.index(at));
    }
    for (size_t node = 0; node < highest_.size(); ++node) {
      highest_[node] = tree_.finite() ? FarKey(INFINITY, tree_.nodes()[node].box.first) : kTaken;
    }
  }

  // -1 when none is left.
  int32_t Take() {
    const int64_t taken = highest_[0];
    if (taken != kTaken) Lower(0, PointAt(xyz_, FarIndexOf(taken)), taken);
    return FarIndexOf(taken);
  }

 private:
  void Lower(int32_t at, const Point& sample, int64_t taken) {
    const Tree::Node& node = tree_.nodes()[at];
    if (!node.children) {
      highest_[at] = LowerLeaf(node, sample, taken);
      return;
    }
    for (const int32_t child : {node.children, node.children + 1}) {
      if (CanLower(sample, taken, tree_.nodes()[child].box, highest_[child])) Lower(child, sample, taken);
    }
    highest_[at] = Max(highest_[node.children], highest_[node.children + 1]);
  }

  int64_t LowerLeaf(const Tree::Node& leaf, Point sample, int64_t taken) {
    using Float = Lanes::Float;
    Keys highest = Keys{} + kTaken;
    for (int32_t at = leaf.begin; at < leaf.end; at += kLanes) {
      const Vec3<Float> points = {Load<Float>(&x_[at]), Load<Float>(&y_[at]), Load<Float>(&z_[at])};
      const Keys old = Load<Keys>(&keys_[at]),
                 keys = Lowered<Lanes>(old, SquaredDistance(points, sample), taken);
      const auto in_leaf = LaneNumbers() < leaf.end - at;
      Store(&keys_[at], in_leaf ? keys : old);
      highest = in_leaf ? Max(highest, keys) : highest;
    }
    int64_t result = kTaken;
    for (int lane = 0; lane < kLanes; ++lane) result = Max<int64_t>(result, highest[lane]);
    return result;
  }

  const float* xyz_;
  const Tree tree_;
  std::vector<float> x_, y_, z_;
  std::vector<int64_t> keys_, highest_;
};

inline void Compute(const FarthestPointSample& op, const Threads& threads) {
  threads.ForEach(op.points.count, [&](int64_t cloud) {
    FarthestPoints farthest(op.points, cloud, threads);
    for (int32_t at = op.sample_splits[cloud]; at < op.sample_splits[cloud + 1]; ++at) {
      op.indices[at] = farthest.Take();
    }
  });
}

}  // namespace pointseg::POINTSEG_SIMD
