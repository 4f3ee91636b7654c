// How searches and samplers rank points, for CPU and CUDA alike.
//
// A key is a 32-bit rank above a 31-bit index, so one integer comparison also settles ties, and the
// result does not depend on the order in which a device meets the points. The bits of a squared distance
// serve as its rank, as they sort like the number.
#pragma once

#include "geometry/point.h"

namespace pointseg {

constexpr int kIndexBits = 31;
constexpr int64_t kNoKey = INT64_MAX;

// One query at a time. The CPU has a counterpart whose types are SIMD vectors.
struct OneLane {
  using Float = float;
  using Uint = uint32_t;
  using Key = int64_t;
  static POINTSEG_SHARED Key Widen(Uint value) { return value; }
};

template <class Lanes = OneLane, class Rank>
POINTSEG_SHARED typename Lanes::Key MakeKey(Rank rank, int32_t index) {
  return Lanes::Widen(BitCast<typename Lanes::Uint>(rank)) << kIndexBits | int64_t{index};
}

// -1 for a key that stands for no point.
POINTSEG_SHARED int32_t IndexOf(int64_t key) {
  const int32_t index = key & kNoIndex;
  return index == kNoIndex ? -1 : index;
}

POINTSEG_SHARED float SquaredDistanceOf(int64_t key) {
  return IndexOf(key) < 0 ? INFINITY : BitCast<float>(static_cast<uint32_t>(key >> kIndexBits));
}

// Above the distance key of every point within the radius, and below all others.
POINTSEG_SHARED int64_t RadiusKey(float radius) { return MakeKey(radius * radius, kNoIndex); }

// What one slot of an ascending list holds once `key` is inserted. Slots do not depend on each other.
template <class Key>
POINTSEG_SHARED Key AfterInsertion(Key slot, Key slot_before, Key key) {
  return Min(slot, Max(slot_before, key));
}

// A ranking gives a point's key, a Bound that no key in a box is below, and the Limit that keys must be
// below.
template <class Lanes>
struct ByDistance {
  using Key = typename Lanes::Key;

  POINTSEG_SHARED ByDistance(const Vec3<typename Lanes::Float>& query, float radius)
      : query(query), radius_key(RadiusKey(radius)) {}

  POINTSEG_SHARED Key KeyOf(Point p, int32_t index) const {
    return MakeKey<Lanes>(SquaredDistance(query, p), index);
  }
  POINTSEG_SHARED Key Bound(const Box& box) const {
    return MakeKey<Lanes>(SquaredDistance(query, box), box.first);
  }
  POINTSEG_SHARED int64_t Limit() const { return radius_key; }

  Vec3<typename Lanes::Float> query;
  int64_t radius_key;
};

// A seeded draw from the ball.
template <class Lanes>
struct ByLottery {
  using Key = typename Lanes::Key;
  using Uint = typename Lanes::Uint;

  POINTSEG_SHARED ByLottery(const Vec3<typename Lanes::Float>& query, float radius, uint32_t seed)
      : ball(query, radius), salt(PositionHash(query, Uint{} + seed) * kGoldenRatio), seed(seed) {}

  POINTSEG_SHARED Key KeyOf(Point p, int32_t index) const {
    const Key ticket = MakeKey<Lanes>(Mix(salt + PositionHash(p, seed)), index);
    return ball.KeyOf(p, index) < ball.Limit() ? ticket : Key{} + kNoKey;
  }
  POINTSEG_SHARED Key Bound(const Box& box) const {
    // Copies of a point share a rank, so a pile of them is not searched to the end.
    if (IsOnePlace(box)) return KeyOf(box.low, box.first);
    return ball.Bound(box) < ball.Limit() ? Key{} : Key{} + kNoKey;
  }
  POINTSEG_SHARED int64_t Limit() const { return kNoKey; }

  ByDistance<Lanes> ball;
  Uint salt;
  uint32_t seed;
};

template <class Uint, class Float>
POINTSEG_SHARED Uint SidesReached(Float query, float low, float high, uint32_t upper_octants) {
  return (high > query ? Uint{} + upper_octants : Uint{}) |
         (low <= query ? Uint{} + (upper_octants ^ 0xff) : Uint{});
}

// Bit o is set if the box from low to high reaches octant o around the query. A point sets one bit.
template <class Uint, class Float>
POINTSEG_SHARED Uint OctantsReached(const Vec3<Float>& query, Point low, Point high) {
  return SidesReached<Uint>(query.x, low.x, high.x, 0b11110000) &
         SidesReached<Uint>(query.y, low.y, high.y, 0b11001100) &
         SidesReached<Uint>(query.z, low.z, high.z, 0b10101010);
}

POINTSEG_SHARED int32_t OctantNeighbor(int64_t key, int32_t self) {
  return IndexOf(key) < 0 ? self : IndexOf(key);
}

// In each cell, grid sampling keeps the lowest of these.
POINTSEG_SHARED int64_t PickKey(Point p, int32_t index, uint32_t seed) {
  return MakeKey(PositionHash(p, seed), index);
}

// Farthest point sampling takes the highest of these, so the index is mirrored.
POINTSEG_SHARED int64_t FarKey(float squared_distance, int32_t index) {
  return MakeKey(squared_distance, kNoIndex - index);
}
constexpr int64_t kTaken = -1;

POINTSEG_SHARED int32_t FarIndexOf(int64_t key) { return key == kTaken ? -1 : kNoIndex - (key & kNoIndex); }

// A point's key once the point with the key `taken` has become a sample, at the given distance.
template <class Lanes, class Key>
POINTSEG_SHARED Key Lowered(Key key, typename Lanes::Float squared_distance, int64_t taken) {
  return key == taken ? Key{} + kTaken : Min(key, MakeKey<Lanes>(squared_distance, 0) | (key & kNoIndex));
}

// Whether that sample can lower any key in a box whose highest key is given.
POINTSEG_SHARED bool CanLower(Point sample, int64_t taken, const Box& box, int64_t highest) {
  return (highest == taken) | (FarKey(SquaredDistance(sample, box), 0) < highest);
}

}  // namespace pointseg
