// Vectors as wide as this processor's registers, in GCC's and Clang's portable notation.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#define INLINE inline __attribute__((always_inline))

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

using real = REAL;  // float or double, from the command line
using whole = std::conditional_t<sizeof(real) == 4, int32_t, int64_t>;
constexpr int LANES = VECTOR_BYTES / sizeof(real);
typedef real Vec __attribute__((vector_size(VECTOR_BYTES)));
typedef whole Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Hashes __attribute__((vector_size(4 * LANES)));

// A view of rows that lie `stride` numbers apart.
struct Matrix {
  real* data;
  int64_t stride;
  INLINE real* operator[](int64_t row) const { return data + row * stride; }
  INLINE Matrix from(int64_t row, int64_t column = 0) const {
    return {data + row * stride + column, stride};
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

// The first `count` lanes; the others are zero.
INLINE Vec load(const real* from, int count = LANES) {
  Vec value = {};
  std::memcpy(&value, from, count * sizeof(real));
  return value;
}
INLINE void store(real* to, Vec value, int count = LANES) {
  std::memcpy(to, &value, count * sizeof(real));
}

// Calls visit(start, count) along a row. Whole vectors get a constant count, which folds away.
template <class Visit>
INLINE void along(int width, Visit visit) {
  int start = 0;
  for (; start + LANES <= width; start += LANES) visit(start, LANES);
  if (start < width) visit(start, width - start);
}
#define EACH(start, count) [&](int start, int count) __attribute__((always_inline))

// Interleaves the lower (HALF = 0) or upper halves of two vectors.
template <int HALF, size_t... LANE>
INLINE Vec zip(Vec a, Vec b, std::index_sequence<LANE...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (HALF * LANES / 2 + LANE / 2 + LANE % 2 * LANES)...);
#else
  return __builtin_shuffle(a, b, Ints{(HALF * LANES / 2 + LANE / 2 + LANE % 2 * LANES)...});
#endif
}
template <int HALF>
INLINE Vec zip(Vec a, Vec b) {
  return zip<HALF>(a, b, std::make_index_sequence<LANES>{});
}

INLINE real sum(Vec value) {
#pragma GCC unroll 4
  for (int span = 1; span < LANES; span *= 2) value = zip<0>(value, value) + zip<1>(value, value);
  return value[0];
}

INLINE Vec maximum(Vec a, Vec b) { return a > b ? a : b; }

// Transposes up to LANES x LANES numbers, and fills what is missing with zeros.
inline void transpose_block(Matrix from, int rows, int columns, Matrix to, int to_rows,
                            int to_columns) {
  Vec block[LANES], next[LANES];
  if (columns == LANES) {
#pragma GCC unroll 16
    for (int row = 0; row < LANES; row++) block[row] = row < rows ? load(from[row]) : Vec{};
  } else {
    Vec narrow[LANES] = {};
    for (int row = 0; row < rows; row++) narrow[row] = load(from[row], columns);
#pragma GCC unroll 16
    for (int row = 0; row < LANES; row++) block[row] = narrow[row];
  }
#pragma GCC unroll 4
  for (int span = 1; span < LANES; span *= 2) {
#pragma GCC unroll 8
    for (int row = 0; row < LANES / 2; row++) {
      next[2 * row] = zip<0>(block[row], block[row + LANES / 2]);
      next[2 * row + 1] = zip<1>(block[row], block[row + LANES / 2]);
    }
#pragma GCC unroll 16
    for (int row = 0; row < LANES; row++) block[row] = next[row];
  }
#pragma GCC unroll 16
  for (int row = 0; row < LANES; row++) {
    if (row >= to_rows) break;
    if (to_columns == LANES) store(to[row], block[row]);
    else store(to[row], block[row], to_columns);
  }
}

// e^x for x <= 0. In float: 2^n times a Taylor polynomial, good to the last two bits.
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
