// SIMD vectors as wide as this processor's registers, written with the portable vector extensions
// of GCC and Clang. A "lane" is one element of a vector.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#define INLINE inline __attribute__((always_inline))

#define NOINLINE __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(__AVX512F__) || defined(PRETEND_AVX512)  // tests define the second
constexpr int VECTOR_BYTES = 64, REGISTERS = 32;
#elif defined(__AVX__)
constexpr int VECTOR_BYTES = 32, REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int VECTOR_BYTES = 16, REGISTERS = 32;
#else
constexpr int VECTOR_BYTES = 16, REGISTERS = 16;
#endif

using real = REAL;  // float or double, as build.py defines it
// An integer of the same size.
using whole = std::conditional_t<sizeof(real) == 4, int32_t, int64_t>;
constexpr int LANES = VECTOR_BYTES / sizeof(real);
constexpr int LINE_BYTES = 64, LINE = LINE_BYTES / sizeof(real);  // the size of a cache line
typedef real Vec __attribute__((vector_size(VECTOR_BYTES)));
typedef whole Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Hashes __attribute__((vector_size(4 * LANES)));

// A view of a matrix whose rows are `stride` numbers apart.
struct Matrix {
  real* data;
  int64_t stride;
  INLINE real* operator[](int64_t row) const { return data + row * stride; }
  INLINE Matrix from(int64_t row, int64_t column = 0) const {
    return {data + row * stride + column, stride};
  }
  INLINE Matrix from_if_any(int64_t row, int64_t column) const {
    return data ? from(row, column) : *this;
  }
};

INLINE int vectors_for(int count) { return (count + LANES - 1) / LANES; }
INLINE Vec splat(real value) { return value - Vec{}; }

template <class Vector>
INLINE Vector lane_numbers() {
  Vector numbers;
  for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
  return numbers;
}

// Loads `count` numbers into the first lanes, and sets the other lanes to zero.
INLINE Vec load(const real* from, int count = LANES) {
  Vec value = {};
  std::memcpy(&value, from, count * sizeof(real));
  return value;
}
INLINE void store(real* to, Vec value, int count = LANES) {
  if (count == LANES) return (void)std::memcpy(to, &value, sizeof value);
  // Copy in pieces of constant size, because a memcpy of unknown size is a slow function call.
  const real* from = (const real*)&value;
  UNROLL for (int piece = LANES / 2; piece; piece /= 2) {
    if (count & piece) std::memcpy(to, from, piece * sizeof(real)), to += piece, from += piece;
  }
}

// Calls visit(start, count) for each vector of a row. For whole vectors `count` is a constant, so
// the compiler removes the code that handles partial ones.
template <class Visit>
INLINE void along(int width, Visit visit) {
  int start = 0;
  for (; start + LANES <= width; start += LANES) visit(start, LANES);
  if (start < width) visit(start, width - start);
}
#define EACH(start, count) [&](int start, int count) __attribute__((always_inline))

// Returns the vector whose lane n is lane Pick::lane(n) of `a` and `b` concatenated.
template <class Pick, size_t... LANE>
INLINE Vec shuffle(Vec a, Vec b, std::index_sequence<LANE...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick::lane(LANE)...);
#else
  return __builtin_shuffle(a, b, Ints{Pick::lane(LANE)...});
#endif
}
template <class Pick>
INLINE Vec shuffle(Vec a, Vec b) {
  return shuffle<Pick>(a, b, std::make_index_sequence<LANES>{});
}

// A shuffle that interleaves two vectors, UNIT lanes at a time. Within each SPAN of lanes it takes
// their lower halves (HALF = 0) or their upper halves (HALF = 1).
template <int HALF, int UNIT, int SPAN>
struct Zip {
  static constexpr int lane(int n) {
    int unit = n % SPAN / UNIT;
    return unit % 2 * LANES + n / SPAN * SPAN + HALF * SPAN / 2 + unit / 2 * UNIT + n % UNIT;
  }
};
// A shuffle that takes the even (PARITY = 0) or odd lanes of two vectors.
template <int PARITY>
struct Unzip {
  static constexpr int lane(int n) { return 2 * n + PARITY; }
};
template <int DISTANCE>
struct Swap {
  static constexpr int lane(int n) { return n ^ DISTANCE; }
};

// Returns the sum of all lanes, in every lane.
template <int DISTANCE = LANES / 2>
INLINE Vec sums(Vec value) {
  if constexpr (DISTANCE == 0) return value;
  else return sums<DISTANCE / 2>(value + shuffle<Swap<DISTANCE>>(value, value));
}
INLINE real sum(Vec value) { return sums(value)[0]; }

INLINE Vec maximum(Vec a, Vec b) { return a > b ? a : b; }

// Returns the value, and keeps the compiler from loading it again for each of its uses.
INLINE Vec in_register(Vec value) {
#if defined(__AVX__) && !defined(PRETEND_AVX512)
  asm("" : "+v"(value));
#endif
  return value;
}

// One stage of a transpose, in which UNIT adjacent lanes count as one element. In rows 0, UNIT, 2 *
// UNIT and so on, each SPAN of lanes forms a square of such elements, which is transposed.
template <int UNIT, int SPAN>
INLINE void transpose_units(Vec* rows) {
  constexpr int COUNT = SPAN / UNIT;
  UNROLL for (int round = 1; round < COUNT; round *= 2) {
    Vec next[COUNT];
    UNROLL for (int n = 0; n < COUNT / 2; n++) {
      Vec a = rows[n * UNIT], b = rows[(n + COUNT / 2) * UNIT];
      next[2 * n] = shuffle<Zip<0, UNIT, SPAN>>(a, b);
      next[2 * n + 1] = shuffle<Zip<1, UNIT, SPAN>>(a, b);
    }
    UNROLL for (int n = 0; n < COUNT; n++) rows[n * UNIT] = next[n];
  }
}

// Transposes a LANES x LANES block. It takes two stages, because shuffles are cheapest within 16
// bytes.
INLINE void transpose(Vec (&block)[LANES]) {
  constexpr int NEAR = 16 / sizeof(real);
  UNROLL for (int row = 0; row < LANES; row += NEAR) transpose_units<1, NEAR>(block + row);
  UNROLL for (int row = 0; row < NEAR; row++) transpose_units<NEAR, LANES>(block + row);
}

// Takes COUNT vectors as one array of LANES rows with COUNT numbers each, and puts each column in a
// vector. `zip_rows` is the inverse.
template <int COUNT>
INLINE void unzip_rows(Vec (&block)[COUNT]) {
  UNROLL for (int round = 1; round < COUNT; round *= 2) {
    Vec next[COUNT];
    UNROLL for (int n = 0; n < COUNT / 2; n++) {
      next[n] = shuffle<Unzip<0>>(block[2 * n], block[2 * n + 1]);
      next[n + COUNT / 2] = shuffle<Unzip<1>>(block[2 * n], block[2 * n + 1]);
    }
    UNROLL for (int n = 0; n < COUNT; n++) block[n] = next[n];
  }
}
template <int COUNT>
INLINE void zip_rows(Vec (&block)[COUNT]) {
  UNROLL for (int round = 1; round < COUNT; round *= 2) {
    Vec next[COUNT];
    UNROLL for (int n = 0; n < COUNT / 2; n++) {
      next[2 * n] = shuffle<Zip<0, 1, LANES>>(block[n], block[n + COUNT / 2]);
      next[2 * n + 1] = shuffle<Zip<1, 1, LANES>>(block[n], block[n + COUNT / 2]);
    }
    UNROLL for (int n = 0; n < COUNT; n++) block[n] = next[n];
  }
}

NOINLINE inline void transpose_slowly(Matrix from, Matrix to, int rows, int columns) {
  for (int c = 0; c < columns; c++) {
    for (int r = 0; r < LANES; r++) to[c][r] = r < rows ? from[r][c] : 0;
  }
}

// Transposes up to LANES x LANES numbers into `columns` whole vectors. Missing rows become zeros.
INLINE void transpose(Matrix from, Matrix to, int rows, int columns) {
  if (columns < LANES) return transpose_slowly(from, to, rows, columns);
  Vec block[LANES];
  UNROLL for (int r = 0; r < LANES; r++) block[r] = r < rows ? load(from[r]) : Vec{};
  transpose(block);
  UNROLL for (int c = 0; c < LANES; c++) store(to[c], block[c]);
}

// Returns e^x for x <= 0. In float, this is 2^n times a Taylor polynomial, which is accurate up to
// the last two bits.
INLINE Vec exponential(Vec x) {
  if constexpr (sizeof(real) == 8) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = std::exp(x[lane]);
    return x;
  }
  const real rounder = 12582912;  // 1.5 * 2^23: adding it leaves an integer in the low bits
  Vec shifted = x * real(1.44269504088896341) + rounder, n = shifted - rounder;
  Vec r = x - n * real(0.693359375) + n * real(2.12194440e-4), series = splat(1.0 / 5040);
  for (real term : {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0}) {
    series = series * r + term;
  }
  Vec power = (Vec)(((Ints)shifted + 127) << 23);
  return x < -87 ? Vec{} : series * power;
}
