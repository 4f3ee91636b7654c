// A binary tree of boxes over one cloud, cut from the points' order along a Morton curve.
#pragma once

#include <vector>

#include "geometry/cpu/sort.h"

namespace pointseg::POINTSEG_SIMD {

class Tree {
 public:
  struct Node {
    Box box;
    int32_t begin, end;  // Positions in curve order.
    int32_t children;    // The first of two adjacent nodes, or 0 in a leaf.
  };

  Tree(const Clouds& clouds, int64_t cloud, int leaf_size, const Threads& threads)
      : source_(clouds.xyz),
        leaf_size_(leaf_size),
        threads_(threads),
        size_(clouds.splits[cloud + 1] - clouds.splits[cloud]),
        items_(Uninitialized<Coded<uint32_t>>(size_)),
        finite_(ListFiniteFirst(source_, clouds.splits[cloud], clouds.splits[cloud + 1], items_.get())),
        points_(Uninitialized<Point>(finite_)) {
    nodes_.reserve(finite_ / leaf_size * 4 + 1);
    nodes_.resize(1);
    SortAlongCurve(0, finite_);
    Grow(0, 0, finite_, false);
  }

  // Positions below finite() are in the tree. Those from there to size() hold the non-finite points.
  int32_t finite() const { return finite_; }
  int32_t size() const { return size_; }
  int32_t index(int64_t position) const { return items_[position].index; }
  Point point(int64_t position) const { return points_[position]; }
  // The root comes first.
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  static constexpr int kBitsPerAxis = 10;

  void SortAlongCurve(int32_t begin, int32_t end) {
    const Curve curve(BoundsOf(source_, items_.get() + begin, end - begin), kBitsPerAxis);
    const auto code_of = [curve](Point p) { return curve.Code(p); };
    SortByCode(source_, items_.get() + begin, end - begin, 3 * kBitsPerAxis, code_of, threads_);
  }

  uint32_t DifferingBits(int32_t begin, int32_t end) const {
    return items_[begin].code ^ items_[end - 1].code;
  }

  // The first position whose code has `bit`. Written without branches, which would be unpredictable.
  int32_t FirstWith(uint32_t bit, int32_t begin, int32_t end) const {
    for (int32_t count = end - begin; count > 1; count -= count / 2) {
      begin += items_[begin + count / 2].code & bit ? 0 : count / 2;
    }
    return begin + 1;
  }

  void Grow(int32_t node, int32_t begin, int32_t end, bool all_copies) {
    if (end - begin <= leaf_size_) {
      for (int32_t at = begin; at < end; ++at) points_[at] = PointAt(source_, index(at));
      nodes_[node] = {BoundsOf(source_, items_.get() + begin, end - begin), begin, end, 0};
      return;
    }
    if (!all_copies && !DifferingBits(begin, end)) {
      // A crowded cell gets a finer curve of its own, so neither dense spots nor far strays slow a search.
      SortAlongCurve(begin, end);
      all_copies = !DifferingBits(begin, end);
    }
    const int32_t middle =
        all_copies ? begin + (end - begin) / 2
                   : FirstWith(0x80000000u >> __builtin_clz(DifferingBits(begin, end)), begin, end);
    const int32_t children = nodes_.size();
    nodes_.emplace_back();
    nodes_.emplace_back();
    Grow(children, begin, middle, all_copies);
    Grow(children + 1, middle, end, all_copies);
    nodes_[node] = {Union(nodes_[children].box, nodes_[children + 1].box), begin, end, children};
  }

  const float* source_;
  const int leaf_size_;
  const Threads& threads_;
  const int32_t size_;
  const std::unique_ptr<Coded<uint32_t>[]> items_;
  const int32_t finite_;
  const std::unique_ptr<Point[]> points_;
  std::vector<Node> nodes_;
};

}  // namespace pointseg::POINTSEG_SIMD
