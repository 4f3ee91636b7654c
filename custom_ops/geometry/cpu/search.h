// Neighbour searches. Queries that lie close together walk the tree as one packet, a query to a SIMD lane.
#pragma once

#include <optional>

#include "geometry/cpu/tree.h"
#include "geometry/ranking.h"

namespace pointseg::POINTSEG_SIMD {

constexpr int kLeafSize = 16;

struct Packet {
  Vec3<Lanes::Float> queries;
  int32_t rows[kLanes];
  int size;
};

// Keeps the k lowest keys of each lane, in whole blocks of slots that stay in registers while keys pass by.
template <class Ranking, int Block>
class LowestKeys {
 public:
  LowestKeys(const Ranking& ranking, int k, Keys* slots) : ranking_(ranking), k_(k), slots_(slots) {
    std::fill_n(slots, DivideUp(k, Block) * Block, Keys{} + ranking.Limit());
  }

  Keys Bound(const Box& box) const { return ranking_.Bound(box); }
  LaneSet Wanting(const Box&, Keys bound) const { return Below(bound, slots_[k_ - 1]); }

  void Scan(const Tree& tree, const Tree::Node& leaf, LaneSet lanes) {
    const Keys excluded = MaxOutside(lanes), worst = slots_[k_ - 1];
    Keys keys[kLeafSize];
    int count = 0;
    for (int32_t at = leaf.begin; at < leaf.end; ++at) {
      const Keys key = ranking_.KeyOf(tree.point(at), tree.index(at)) | excluded;
      keys[count] = key;
      count += Below(key, worst) != 0;
    }
    for (int first = 0; first < k_; first += Block) Insert(keys, count, slots_ + first);
  }

 private:
  // Leaves in `keys` those that fall off the block's end.
  static void Insert(Keys* keys, int count, Keys* slots) {
    Keys block[Block];
#pragma GCC unroll 16
    for (int slot = 0; slot < Block; ++slot) block[slot] = slots[slot];
    for (int i = 0; i < count; ++i) {
      const Keys key = keys[i];
      keys[i] = Max(key, block[Block - 1]);
#pragma GCC unroll 16
      for (int slot = Block - 1; slot > 0; --slot)
        block[slot] = AfterInsertion(block[slot], block[slot - 1], key);
      block[0] = Min(block[0], key);
    }
#pragma GCC unroll 16
    for (int slot = 0; slot < Block; ++slot) slots[slot] = block[slot];
  }

  const Ranking ranking_;
  const int k_;
  Keys* const slots_;
};

class NearestInOctants {
 public:
  NearestInOctants(const Packet& packet, float radius) : ranking_(packet.queries, radius) {
    std::fill_n(best_, kOctants, Keys{} + ranking_.Limit());
    for (int lane = 0; lane < kLanes; ++lane) selves_[lane] = packet.rows[lane];
  }

  Keys Bound(const Box& box) const { return ranking_.Bound(box); }

  LaneSet Wanting(const Box& box, Keys bound) const {
    const Keys reached = Reached(box.low, box.high);
    Keys worst = {};
    for (int octant = 0; octant < kOctants; ++octant) {
      worst = (reached & 1 << octant) != 0 ? Max(worst, best_[octant]) : worst;
    }
    return Below(bound, worst);
  }

  // Meeting a point twice does no harm here, so every lane takes part.
  void Scan(const Tree& tree, const Tree::Node& leaf, LaneSet) {
    for (int32_t at = leaf.begin; at < leaf.end; ++at) {
      const Point p = tree.point(at);
      const Keys key = ranking_.KeyOf(p, tree.index(at));
      const Keys reached = selves_ == tree.index(at) ? Keys{} : Reached(p, p);
      for (int octant = 0; octant < kOctants; ++octant) {
        best_[octant] = reached == 1 << octant ? Min(best_[octant], key) : best_[octant];
      }
    }
  }

  int64_t best(int octant, int lane) const { return best_[octant][lane]; }

 private:
  Keys Reached(Point low, Point high) const {
    return Lanes::Widen(OctantsReached<Lanes::Uint>(ranking_.query, low, high));
  }

  const ByDistance<Lanes> ranking_;
  Keys selves_, best_[kOctants];
};

template <class Collector>
void Walk(const Tree& tree, const Tree::Node& node, LaneSet lanes, Collector& collector) {
  // Below this size, one order for the whole packet costs less than each lane's own best order.
  constexpr int kSharedOrderSize = 256;
  if (!node.children) return collector.Scan(tree, node, lanes);
  const Tree::Node* children = &tree.nodes()[node.children];
  const Keys bounds[] = {collector.Bound(children[0].box), collector.Bound(children[1].box)};
  const auto enter = [&](int child, LaneSet candidates) {
    const LaneSet wanting = candidates & collector.Wanting(children[child].box, bounds[child]);
    if (wanting) Walk(tree, children[child], wanting, collector);
  };
  const LaneSet prefer_second = lanes & Below(bounds[1], bounds[0]);
  const int near = 2 * __builtin_popcount(prefer_second) > __builtin_popcount(lanes);
  const LaneSet dissenting =
      node.end - node.begin <= kSharedOrderSize ? 0 : (near ? lanes & ~prefer_second : prefer_second);
  enter(near, lanes & ~dissenting);
  enter(1 - near, lanes);
  if (dissenting) enter(near, dissenting);
}

template <class Collector>
void Search(const Tree& tree, const Packet& packet, Collector& collector) {
  Walk(tree, tree.nodes()[0], (1u << packet.size) - 1, collector);
}

// Calls search(tree, packet) for all finite queries, and skip(row) for the others.
template <class SearchPacket, class Skip>
void ForPackets(const Clouds& points, const Clouds& queries, const Threads& threads,
                const SearchPacket& search, const Skip& skip) {
  // Of the queries' own tree only the order is used.
  constexpr int kQueryLeafSize = 128, kQueriesPerTask = 512;
  threads.ForEach(points.count, [&](int64_t cloud) {
    if (queries.splits[cloud] == queries.splits[cloud + 1]) return;
    const bool same = points.xyz == queries.xyz && points.splits[cloud] == queries.splits[cloud] &&
                      points.splits[cloud + 1] == queries.splits[cloud + 1];
    std::optional<Tree> trees[2];
    threads.ForEach(same ? 1 : 2, [&](int64_t which) {
      trees[which].emplace(which ? queries : points, cloud, which ? kQueryLeafSize : kLeafSize, threads);
    });
    const Tree &tree = *trees[0], &order = *trees[same ? 0 : 1];
    threads.ForRanges(order.finite(), kQueriesPerTask, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kLanes) {
        Packet packet;
        packet.size = Min<int64_t>(kLanes, end - first);
        for (int lane = 0; lane < kLanes; ++lane) {
          const int64_t at = Min(first + lane, end - 1);
          const Point p = order.point(at);
          packet.queries.x[lane] = p.x, packet.queries.y[lane] = p.y, packet.queries.z[lane] = p.z;
          packet.rows[lane] = order.index(at);
        }
        search(tree, packet);
      }
    });
    for (int32_t at = order.finite(); at < order.size(); ++at) skip(order.index(at));
  });
}

// Calls write(position in the [queries, k] result, key) for each query's k lowest keys.
template <int Block, class Arguments, class MakeRanking, class Write>
void FindLowestKeys(const Arguments& op, const Threads& threads, const MakeRanking& make_ranking,
                    const Write& write) {
  const int64_t k = op.k;
  const auto search = [&](const Tree& tree, const Packet& packet) {
    Keys slots[kMaxNeighbors];
    const auto ranking = make_ranking(packet.queries);
    LowestKeys<decltype(ranking), Block> lowest(ranking, k, slots);
    Search(tree, packet, lowest);
    for (int lane = 0; lane < packet.size; ++lane) {
      const int64_t first = packet.rows[lane] * k;
      for (int slot = 0; slot < k; ++slot) write(first + slot, slots[slot][lane]);
    }
  };
  ForPackets(op.points, op.queries, threads, search, [&](int32_t row) {
    for (int slot = 0; slot < k; ++slot) write(row * k + slot, kNoKey);
  });
}

inline void Compute(const NearestNeighbors& op, const Threads& threads) {
  const auto ranking = [&](const Vec3<Lanes::Float>& queries) {
    return ByDistance<Lanes>(queries, op.radius);
  };
  const auto write = [&](int64_t at, int64_t key) {
    op.indices[at] = IndexOf(key);
    op.squared_distances[at] = SquaredDistanceOf(key);
  };
  if (op.k <= 3) return FindLowestKeys<3>(op, threads, ranking, write);
  FindLowestKeys<8>(op, threads, ranking, write);
}

inline void Compute(const BallQuery& op, const Threads& threads) {
  const auto ranking = [&](const Vec3<Lanes::Float>& queries) {
    return ByLottery<Lanes>(queries, op.radius, op.seed);
  };
  FindLowestKeys<8>(op, threads, ranking, [&](int64_t at, int64_t key) { op.indices[at] = IndexOf(key); });
}

inline void Compute(const OctantSearch& op, const Threads& threads) {
  const auto search = [&](const Tree& tree, const Packet& packet) {
    NearestInOctants nearest(packet, op.radius);
    Search(tree, packet, nearest);
    for (int lane = 0; lane < packet.size; ++lane) {
      const int64_t row = packet.rows[lane];
      for (int octant = 0; octant < kOctants; ++octant) {
        op.indices[row * kOctants + octant] = OctantNeighbor(nearest.best(octant, lane), row);
      }
    }
  };
  ForPackets(op.points, op.points, threads, search,
             [&](int64_t row) { std::fill_n(op.indices + row * kOctants, kOctants, row); });
}

}  // namespace pointseg::POINTSEG_SIMD
