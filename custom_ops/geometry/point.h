// Distances, boxes, hashes and cell codes, for CPU and CUDA alike. Templates take scalars or SIMD vectors.
// Every device must round alike, so the build turns fused multiply-add off.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define POINTSEG_SHARED __host__ __device__ __forceinline__
#else
#define POINTSEG_SHARED inline __attribute__((always_inline))
#endif

namespace pointseg {

constexpr int32_t kNoIndex = INT32_MAX;

template <class T>
POINTSEG_SHARED T Min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
POINTSEG_SHARED T Max(T a, T b) {
  return a > b ? a : b;
}

POINTSEG_SHARED int64_t DivideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

template <class To, class From>
POINTSEG_SHARED To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class Float>
struct Vec3 {
  Float x, y, z;
};
using Point = Vec3<float>;

POINTSEG_SHARED Point PointAt(const float* xyz, int64_t row) {
  return {xyz[3 * row], xyz[3 * row + 1], xyz[3 * row + 2]};
}

POINTSEG_SHARED bool IsFinite(Point p) {
  return (fabsf(p.x) < INFINITY) & (fabsf(p.y) < INFINITY) & (fabsf(p.z) < INFINITY);
}

template <class Float>
POINTSEG_SHARED Float SquaredLength(Float x, Float y, Float z) {
  return (x * x + y * y) + z * z;
}

template <class Float>
POINTSEG_SHARED Float SquaredDistance(const Vec3<Float>& query, Point p) {
  return SquaredLength(p.x - query.x, p.y - query.y, p.z - query.z);
}

// The bounds of some points, and the lowest index among them.
struct Box {
  Point low, high;
  int32_t first;
};

POINTSEG_SHARED Box EmptyBox() {
  return {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, kNoIndex};
}

POINTSEG_SHARED Box Union(const Box& a, const Box& b) {
  return {{Min(a.low.x, b.low.x), Min(a.low.y, b.low.y), Min(a.low.z, b.low.z)},
          {Max(a.high.x, b.high.x), Max(a.high.y, b.high.y), Max(a.high.z, b.high.z)},
          Min(a.first, b.first)};
}

POINTSEG_SHARED bool IsOnePlace(const Box& box) {
  return box.low.x == box.high.x && box.low.y == box.high.y && box.low.z == box.high.z;
}

// Rounding is monotonic, so this never exceeds the computed distance to a point in the box.
template <class Float>
POINTSEG_SHARED Float SquaredDistance(const Vec3<Float>& query, const Box& box) {
  return SquaredLength(Max(Max(box.low.x - query.x, query.x - box.high.x), Float{}),
                       Max(Max(box.low.y - query.y, query.y - box.high.y), Float{}),
                       Max(Max(box.low.z - query.z, query.z - box.high.z), Float{}));
}

constexpr uint32_t kGoldenRatio = 0x9e3779b9;

// MurmurHash3's finaliser.
template <class Uint>
POINTSEG_SHARED Uint Mix(Uint hash) {
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bu;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
  return hash ^ (hash >> 16);
}

template <class Uint, class Float>
POINTSEG_SHARED Uint HashCoordinate(Uint hash, Float coordinate) {
  // The comparison makes -0.0 hash as +0.0.
  return Mix((hash + kGoldenRatio) ^ (coordinate == 0.0f ? Uint{} : BitCast<Uint>(coordinate)));
}

template <class Uint, class Float>
POINTSEG_SHARED Uint PositionHash(const Vec3<Float>& p, Uint seed) {
  return HashCoordinate(HashCoordinate(HashCoordinate(seed, p.x), p.y), p.z);
}

// Moves bit i of a 21-bit number to bit 3 * i.
POINTSEG_SHARED uint64_t SpreadBits(uint64_t bits) {
  bits = (bits | bits << 32) & 0x1f00000000ffff;
  bits = (bits | bits << 16) & 0x1f0000ff0000ff;
  bits = (bits | bits << 8) & 0x100f00f00f00f00f;
  bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
  return (bits | bits << 2) & 0x1249249249249249;
}

POINTSEG_SHARED uint64_t MortonCode(uint32_t x, uint32_t y, uint32_t z) {
  return SpreadBits(x) << 2 | SpreadBits(y) << 1 | SpreadBits(z);
}

// The grid of grid_sample has cells -kGridReach to kGridReach - 1 along each axis.
constexpr int32_t kGridReach = 1 << 20;

POINTSEG_SHARED int32_t CellAlong(float coordinate, float cell_size) {
  return static_cast<int32_t>(
      floorf(Min(Max(coordinate / cell_size, -1.0f * kGridReach), kGridReach - 1.0f)));
}

// Any power of two that covers the cells in use gives the same order as kGridReach, in fewer bits.
POINTSEG_SHARED uint64_t CellCode(Point p, float cell_size, int32_t reach) {
  return MortonCode(CellAlong(p.x, cell_size) + reach, CellAlong(p.y, cell_size) + reach,
                    CellAlong(p.z, cell_size) + reach);
}

// Orders points along a Morton curve through a cube around a box. Doubles hold any extent of floats.
class Curve {
 public:
  POINTSEG_SHARED Curve(const Box& box, int bits_per_axis) : origin_(box.low) {
    const double extent = Max(Max(double{box.high.x} - box.low.x, double{box.high.y} - box.low.y),
                              double{box.high.z} - box.low.z);
    scale_ = extent > 0 ? ((1 << bits_per_axis) - 0.5) / extent : 0;
  }

  POINTSEG_SHARED uint64_t Code(Point p) const {
    return MortonCode(Step(p.x, origin_.x), Step(p.y, origin_.y), Step(p.z, origin_.z));
  }

 private:
  POINTSEG_SHARED int32_t Step(double coordinate, double origin) const {
    return static_cast<int32_t>((coordinate - origin) * scale_);
  }

  Point origin_;
  double scale_;
};

}  // namespace pointseg
