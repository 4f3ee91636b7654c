// The points sorted by their cell in a fine grid, along a Morton curve, under a tree of boxes. Every node
// has 32 children, one for each lane of a warp, so the tree needs no pointers.
#pragma once

#include "cuda/clouds.cuh"

namespace pointseg::gpu {

constexpr int kBitsPerLevel = 5;
constexpr int kLevels = 6;
static_assert(kMaxPoints <= int64_t{1} << (kBitsPerLevel * kLevels));

struct alignas(16) Entry {
  Point point;
  int32_t index;  // kNoIndex for a non-finite point.
};

__device__ inline Entry EntryAt(const float* xyz, int32_t row) {
  const Point p = PointAt(xyz, row);
  return {p, IsFinite(p) ? row : kNoIndex};
}

__device__ inline Box BoxOf(const Entry& entry) {
  return entry.index == kNoIndex ? EmptyBox() : Box{entry.point, entry.point, entry.index};
}

// Level 0 bounds 32 entries a box, level 1 bounds 32 of those, and so on up to the root.
struct Levels {
  const Box* boxes[kLevels];
  const Box* root;
};

template <class ChildBox>
void BoundChildren(const Stream& stream, int64_t children, const ChildBox child_box, Box* parents) {
  ForEachInWarp(stream, DivideUp(children, kWarp), [=] __device__(int64_t parent) {
    const int64_t child = parent * kWarp + Lane();
    const Box box = child < children ? child_box(child) : EmptyBox();
    const Box all = {{WarpMin(box.low.x), WarpMin(box.low.y), WarpMin(box.low.z)},
                     {WarpMax(box.high.x), WarpMax(box.high.y), WarpMax(box.high.z)},
                     WarpMin(box.first)};
    if (Lane() == 0) parents[parent] = all;
  });
}

template <class EntryBox>
Levels BuildLevels(const Stream& stream, int32_t entries, const EntryBox entry_box) {
  int64_t count = DivideUp(entries, kWarp);
  Box* boxes = Scratch<Box>(stream, 2 * count + kLevels);
  BoundChildren(stream, entries, entry_box, boxes);
  Levels levels = {{boxes}};
  for (int level = 1; count > 1; ++level) {
    BoundChildren(stream, count, [boxes] __device__(int64_t child) { return boxes[child]; }, boxes + count);
    levels.boxes[level] = boxes += count;
    count = DivideUp(count, kWarp);
  }
  levels.root = boxes;
  return levels;
}

// One tree spans all clouds. A box that straddles two of them is merely looser.
struct Tree {
  DeviceClouds clouds;
  const Entry* entries;
  Levels levels;
};

inline Tree BuildTree(const Stream& stream, const Clouds& points) {
  const DeviceClouds clouds(stream, points);
  if (!clouds.points) return {clouds};
  const float* xyz = clouds.xyz;
  const Box* bounds = BuildLevels(stream, clouds.points, [=] __device__(int64_t row) {
                        return BoxOf(EntryAt(xyz, row));
                      }).root;
  const Order order =
      SortByCode(stream, clouds, [=] __device__(Point p) { return Curve(*bounds, 21).Code(p); });
  Entry* entries = Scratch<Entry>(stream, clouds.points);
  const Levels levels = BuildLevels(stream, clouds.points, [=] __device__(int64_t at) {
    return BoxOf(entries[at] = EntryAt(xyz, order.rows[at]));
  });
  return {clouds, entries, levels};
}

// The entries of one cloud.
struct Range {
  __device__ Range(const Tree& tree, int32_t cloud)
      : begin(tree.clouds.splits[cloud]), end(tree.clouds.splits[cloud + 1]) {}

  __device__ int32_t FirstNode(int level) const { return begin >> kBitsPerLevel * (level + 1); }
  __device__ int32_t LastNode(int level) const { return (end - 1) >> kBitsPerLevel * (level + 1); }
  __device__ bool Has(int32_t at) const { return begin <= at && at < end; }

  int32_t begin, end;
};

}  // namespace pointseg::gpu
