// Grid sampling and farthest point sampling.
#pragma once

#include "cuda/tree.cuh"
#include "geometry/ranking.h"

namespace pointseg::gpu {

inline void Compute(const GridSample op, const Stream& stream) {
  std::fill_n(op.sample_splits, op.points.count + 1, 0);
  if (!op.points.points()) return;
  const DeviceClouds clouds(stream, op.points);
  const Order order =
      SortByCode(stream, clouds, [=] __device__(Point p) { return CellCode(p, op.cell_size, kGridReach); });

  auto* cells_so_far = Scratch<int32_t>(stream, clouds.points);
  auto* picks = Scratch<int64_t>(stream, clouds.points);
  ForEach(stream, clouds.points, [=] __device__(int64_t at) {
    const uint64_t code = order.codes[order.rows[at]];
    const bool opens_cloud = at == clouds.splits[clouds.CloudOf(at)];
    cells_so_far[at] = code != kNoCode && (opens_cloud || code != order.codes[order.rows[at - 1]]);
    picks[at] = kNoKey;
  });
  RunningSum(stream, cells_so_far, clouds.points);
  ForEach(stream, clouds.points, [=] __device__(int64_t at) {
    const int32_t row = order.rows[at], cell = order.codes[row] == kNoCode ? -1 : cells_so_far[at] - 1;
    op.cells[row] = cell;
    if (cell >= 0) AtomicMin(picks + cell, PickKey(PointAt(clouds.xyz, row), row, op.seed));
  });
  ForEach(stream, clouds.points, [=] __device__(int64_t cell) { op.indices[cell] = IndexOf(picks[cell]); });

  auto* splits = Scratch<int32_t>(stream, clouds.count + 1);
  ForEach(stream, clouds.count + 1, [=] __device__(int64_t cloud) {
    splits[cloud] = clouds.splits[cloud] ? cells_so_far[clouds.splits[cloud] - 1] : 0;
  });
  Check(cudaMemcpyAsync(op.sample_splits, splits, (clouds.count + 1) * sizeof(int32_t),
                        cudaMemcpyDeviceToHost, Handle(stream)));
  Check(cudaStreamSynchronize(Handle(stream)));
}

constexpr int kSamplerWarps = kWarp;

// Lowers the keys of a leaf's points by the latest sample, or sets them up before the first. Returns the
// highest.
__device__ inline int64_t LowerLeaf(const Tree& tree, Range range, int32_t leaf, int64_t taken, Point sample,
                                    int64_t* keys) {
  const int32_t at = leaf * kWarp + Lane();
  int64_t key = kTaken;
  if (range.Has(at)) {
    const Entry entry = tree.entries[at];
    if (entry.index != kNoIndex) {
      key = taken == kNoKey ? FarKey(INFINITY, entry.index)
                            : Lowered<OneLane>(keys[at], SquaredDistance(sample, entry.point), taken);
      keys[at] = key;
    }
  }
  return WarpMax(key);
}

// A block samples one cloud. Each leaf's highest key and each point's key belong to one thread throughout.
__global__ void __launch_bounds__(kSamplerWarps* kWarp)
    SampleFarthest(Tree tree, const int32_t* sample_splits, int64_t* keys, int64_t* highest,
                   int32_t* indices) {
  // Two buffers take turns, so that one barrier a sample is enough.
  __shared__ int64_t highest_of_warps[2][kSamplerWarps];
  const int32_t cloud = blockIdx.x, warp = threadIdx.x / kWarp, last_sample = sample_splits[cloud + 1] - 1;
  const Range range(tree, cloud);
  const int32_t last_leaf = range.LastNode(0);
  highest += cloud;  // Two clouds may share a leaf.
  int64_t taken = kNoKey;
  Point sample = {};
  for (int32_t at = sample_splits[cloud]; at <= last_sample; ++at) {
    int64_t best = kTaken;
    // Adjacent leaves, which a sample tends to reach together, go to different warps.
    for (int32_t first = range.FirstNode(0) + warp; first <= last_leaf; first += blockDim.x) {
      const int32_t leaf = first + Lane() * kSamplerWarps;
      const bool exists = leaf <= last_leaf;
      int64_t own = exists && taken != kNoKey ? highest[leaf] : kTaken;
      const bool stale =
          exists && (taken == kNoKey || CanLower(sample, taken, tree.levels.boxes[0][leaf], own));
      for (unsigned lanes = __ballot_sync(kAllLanes, stale); lanes; lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        const int64_t lowered = LowerLeaf(tree, range, first + lane * kSamplerWarps, taken, sample, keys);
        if (Lane() == lane) highest[leaf] = own = lowered;
      }
      best = Max(best, own);
    }
    best = WarpMax(best);
    if (Lane() == 0) highest_of_warps[at % 2][warp] = best;
    __syncthreads();
    taken = WarpMax(highest_of_warps[at % 2][Lane()]);
    if (taken == kTaken) {
      for (at += threadIdx.x; at <= last_sample; at += blockDim.x) indices[at] = -1;
      return;
    }
    if (threadIdx.x == 0) indices[at] = FarIndexOf(taken);
    sample = PointAt(tree.clouds.xyz, FarIndexOf(taken));
  }
}

inline void Compute(const FarthestPointSample op, const Stream& stream) {
  const int64_t clouds = op.points.count, points = op.points.points();
  Launch(stream, clouds, kSamplerWarps * kWarp, SampleFarthest, BuildTree(stream, op.points),
         Upload(stream, op.sample_splits, clouds), Scratch<int64_t>(stream, points),
         Scratch<int64_t>(stream, DivideUp(points, kWarp) + clouds), op.indices);
}

}  // namespace pointseg::gpu
