// Neighbour searches. A warp serves one query: its lanes test 32 boxes or 32 points at a time.
#pragma once

#include "cuda/tree.cuh"
#include "geometry/ranking.h"

namespace pointseg::gpu {

// Keeps up to 32 lowest keys above a floor, in ascending order, one to a lane.
template <class Ranking>
struct LowestKeys {
  struct Probe {
    int64_t bound;
  };

  __device__ LowestKeys(const Ranking& ranking, int count, int64_t floor)
      : ranking(ranking), count(count), floor(floor), slot(ranking.Limit()), worst(slot) {}

  __device__ Probe ProbeOf(const Box& box) const { return {ranking.Bound(box)}; }
  __device__ bool Wants(const Probe& probe) const { return probe.bound < worst; }

  __device__ void Scan(const Entry& entry) {
    int64_t key = entry.index == kNoIndex ? kNoKey : ranking.KeyOf(entry.point, entry.index);
    if (key <= floor) key = kNoKey;
    while (const unsigned better = __ballot_sync(kAllLanes, key < worst)) {
      const int source = __ffs(better) - 1;
      const int64_t inserted = __shfl_sync(kAllLanes, key, source),
                    before = __shfl_up_sync(kAllLanes, slot, 1);
      slot = AfterInsertion(slot, Lane() ? before : inserted, inserted);
      worst = __shfl_sync(kAllLanes, slot, count - 1);
      if (Lane() == source) key = kNoKey;
    }
  }

  const Ranking& ranking;
  const int count;
  const int64_t floor;
  int64_t slot, worst;
};

struct NearestInOctants {
  struct Probe {
    int64_t bound;
    uint32_t reached;
  };

  __device__ Probe ProbeOf(const Box& box) const {
    return {ranking.Bound(box), OctantsReached<uint32_t>(ranking.query, box.low, box.high)};
  }

  __device__ bool Wants(const Probe& probe) const {
    bool wanted = false;
    for (int octant = 0; octant < kOctants; ++octant) {
      wanted |= (probe.reached >> octant & 1) && probe.bound < best[octant];
    }
    return wanted;
  }

  __device__ void Scan(const Entry& entry) {
    const bool counts = entry.index != kNoIndex && entry.index != self;
    const int octant =
        counts ? __ffs(OctantsReached<uint32_t>(ranking.query, entry.point, entry.point)) - 1 : 0;
    const int64_t key = ranking.KeyOf(entry.point, entry.index);
    const bool better = counts && key < best[octant];
    __syncwarp();
    if (better) AtomicMin(best + octant, key);
    __syncwarp();
  }

  const ByDistance<OneLane> ranking;
  const int32_t self;
  int64_t* const best;  // In shared memory.
};

// Visits the children of `parent`, which lie on `Level`, nearest first.
template <int Level, class Collector>
__device__ __forceinline__ void Walk(const Tree& tree, Range range, int32_t parent, Collector& collector) {
  const int32_t child = parent * kWarp + Lane();
  if constexpr (Level < 0) {
    collector.Scan(range.Has(child) ? tree.entries[child] : Entry{{}, kNoIndex});
  } else {
    const int32_t first = range.FirstNode(Level), last = range.LastNode(Level);
    // A node that holds the whole cloud is entered untested; its level may not even be built.
    const bool choosing = first != last;
    bool open = choosing && first <= child && child <= last;
    typename Collector::Probe probe = {};
    if (open) probe = collector.ProbeOf(tree.levels.boxes[Level][child]);
    do {
      int32_t next = first;
      if (choosing) {
        open = open && collector.Wants(probe);
        if (!__any_sync(kAllLanes, open)) return;
        const uint32_t rank = open ? probe.bound >> kIndexBits : UINT32_MAX, lowest = WarpMin(rank);
        next = parent * kWarp + __ffs(__ballot_sync(kAllLanes, open && rank == lowest)) - 1;
        open = open && child != next;
      }
      Walk<Level - 1>(tree, range, next, collector);
    } while (choosing);
  }
}

template <class Collector>
__device__ __forceinline__ void Search(const Tree& tree, Range range, Point query, Collector& collector) {
  if (range.begin < range.end && IsFinite(query)) Walk<kLevels - 2>(tree, range, 0, collector);
}

// Calls write(position in the [queries, k] result, key) for each query's k lowest keys, found 32 at a time.
template <class Arguments, class MakeRanking, class Write>
void FindLowestKeys(const Arguments& op, const Stream& stream, const MakeRanking make_ranking,
                    const Write write) {
  if (!op.queries.points()) return;
  const Tree tree = BuildTree(stream, op.points);
  const DeviceClouds queries(stream, op.queries);
  const int k = op.k;
  ForEachInWarp(stream, queries.points, [=] __device__(int64_t row) {
    const Point query = PointAt(queries.xyz, row);
    const Range range(tree, queries.CloudOf(row));
    const auto ranking = make_ranking(query);
    int64_t floor = -1;
    for (int first = 0; first < k; first += kWarp) {
      LowestKeys lowest(ranking, Min(k - first, +kWarp), floor);
      if (floor < ranking.Limit()) Search(tree, range, query, lowest);
      if (Lane() < lowest.count) write(row * k + first + Lane(), lowest.slot);
      floor = lowest.worst;
    }
  });
}

inline void Compute(const NearestNeighbors op, const Stream& stream) {
  FindLowestKeys(
      op, stream, [=] __device__(Point query) { return ByDistance<OneLane>(query, op.radius); },
      [=] __device__(int64_t at, int64_t key) {
        op.indices[at] = IndexOf(key);
        op.squared_distances[at] = SquaredDistanceOf(key);
      });
}

inline void Compute(const BallQuery op, const Stream& stream) {
  FindLowestKeys(
      op, stream, [=] __device__(Point query) { return ByLottery<OneLane>(query, op.radius, op.seed); },
      [=] __device__(int64_t at, int64_t key) { op.indices[at] = IndexOf(key); });
}

inline void Compute(const OctantSearch op, const Stream& stream) {
  const Tree tree = BuildTree(stream, op.points);
  ForEachInWarp(stream, tree.clouds.points, [=] __device__(int64_t row) {
    __shared__ int64_t best[kBlock / kWarp][kOctants];
    const Point query = PointAt(tree.clouds.xyz, row);
    NearestInOctants nearest = {{query, op.radius}, static_cast<int32_t>(row), best[threadIdx.x / kWarp]};
    if (Lane() < kOctants) nearest.best[Lane()] = nearest.ranking.Limit();
    __syncwarp();
    Search(tree, Range(tree, tree.clouds.CloudOf(row)), query, nearest);
    if (Lane() < kOctants) op.indices[row * kOctants + Lane()] = OctantNeighbor(nearest.best[Lane()], row);
  });
}

}  // namespace pointseg::gpu
