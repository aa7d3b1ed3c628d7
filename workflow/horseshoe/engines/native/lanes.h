// The layout in which attention computes, and the two products that it needs there.
//
// The usual layout puts a head's channels in the lanes of a SIMD vector. Here each lane holds one
// head of one query instead. The softmax then never sums across lanes, and the vectors are full for
// any head width. Heads fill the lanes before queries do, so with as many heads as lanes, no work
// is spent on keys that a query cannot see.
#pragma once
#include <numeric>

#include "vector.h"

// A table of vectors whose rows are `stride` vectors apart.
struct Strided {
  Vec* data;
  int64_t stride;
  INLINE Vec* operator[](int64_t row) const { return data + row * stride; }
  INLINE Strided from(int64_t row) const { return {(*this)[row], stride}; }
};

// Calls visit(start, count) from 0 to `total`, with each count a constant: LARGEST while it fits,
// then SMALLER, and then 1.
template <int LARGEST, int SMALLER, class Visit>
INLINE void in_chunks(int total, Visit visit) {
  int at = 0;
  for (; at + LARGEST <= total; at += LARGEST) visit(at, std::integral_constant<int, LARGEST>{});
  if constexpr (1 < SMALLER && SMALLER < LARGEST) {
    if (at + SMALLER <= total) visit(at, std::integral_constant<int, SMALLER>{}), at += SMALLER;
  }
  if constexpr (LARGEST > 1) {
    for (; at < total; at++) visit(at, std::integral_constant<int, 1>{});
  }
}
#define CHUNK(start, count) [&](int start, auto count) __attribute__((always_inline))

// Both products compute this many rows of their result at a time, so that each vector that they
// load from `rows` is used that often.
constexpr int TOGETHER = 3;

// Sets out[i][j] = factor * dot(x[i], rows[j]), in every lane separately, for i < count and at
// least for j < stop(i), which must not fall as i rises. The same part of `ahead`, if there is one,
// is prefetched meanwhile.
template <class Stop>
INLINE void dot_products(Strided out, Strided x, Strided rows, int count, Stop stop, int width,
                         real factor, Strided ahead) {
  in_chunks<REGISTERS == 32 ? TOGETHER : 1, 2>(count, CHUNK(top, height) {
    constexpr int HEIGHT = decltype(height)::value;
    const int end = stop(top + HEIGHT - 1);
    in_chunks<8, 4>(width, CHUNK(c, size) {
      Vec held[HEIGHT][size];
      UNROLL for (int i = 0; i < HEIGHT; i++) {
        UNROLL for (int d = 0; d < size; d++) held[i][d] = x[top + i][c + d] * factor;
      }
      const Vec* row = rows.data + c;
      for (int j = 0; j < end; j++, row += rows.stride) {
        Vec totals[HEIGHT];
        if (ahead.data && !c) {
          UNROLL for (int i = 0; i < HEIGHT; i++) __builtin_prefetch(ahead[top + i] + j);
        }
        UNROLL for (int d = 0; d < size; d++) {
          const Vec channel = HEIGHT > 1 ? in_register(row[d]) : row[d];
          UNROLL for (int i = 0; i < HEIGHT; i++) {
            totals[i] = d ? totals[i] + held[i][d] * channel : held[i][d] * channel;
          }
        }
        UNROLL for (int i = 0; i < HEIGHT; i++) {
          out[top + i][j] = c ? out[top + i][j] + totals[i] : totals[i];
        }
      }
    });
  });
}

// The weights of some sums: that of row j in sum i is at data[i * across + j * along].
struct Weights {
  const Vec* data;
  int64_t across, along;
};

// For i < count, sums weight(i, j) * rows[j] over j, starting from `start[i]` if that is not null,
// and sets out[i] to the sum times factor(i). `span(first i, last i)` gives the range of j for
// several sums, so a weight that only its neighbours need must be zero.
template <class Span, class Factor>
INLINE void weighted_sums(Strided out, Strided start, Weights weights, Strided rows, int count,
                          Span span, int width, Factor factor) {
  in_chunks<TOGETHER, 2>(count, CHUNK(top, height) {
    constexpr int HEIGHT = decltype(height)::value;
    const std::pair<int, int> range = span(top, top + HEIGHT - 1);
    in_chunks<REGISTERS == 32 || HEIGHT == 1 ? 8 : 4, 4>(width, CHUNK(c, size) {
      Vec totals[HEIGHT][size];
      UNROLL for (int i = 0; i < HEIGHT; i++) {
        UNROLL for (int d = 0; d < size; d++) {
          totals[i][d] = start.data ? start[top + i][c + d] : Vec{};
        }
      }
      const Vec* row = rows[range.first] + c;
      const Vec* weight = weights.data + top * weights.across + range.first * weights.along;
      for (int j = range.first; j < range.second; j++) {
        Vec held[HEIGHT];
        UNROLL for (int i = 0; i < HEIGHT; i++) held[i] = weight[i * weights.across];
        UNROLL for (int d = 0; d < size; d++) {
          const Vec channel = HEIGHT > 1 ? in_register(row[d]) : row[d];
          UNROLL for (int i = 0; i < HEIGHT; i++) totals[i][d] += held[i] * channel;
        }
        row += rows.stride, weight += weights.along;
      }
      UNROLL for (int i = 0; i < HEIGHT; i++) {
        const Vec scale = factor(top + i);
        UNROLL for (int d = 0; d < size; d++) out[top + i][c + d] = totals[i][d] * scale;
      }
    });
  });
}

// Converts between the ordinary layout, with one row for each token, and attention's layout. There,
// lane n holds head n % heads of token n / heads.
class Lanes {
 public:
  const int heads, tokens, width;  // heads and tokens in one vector, and the width of a head

  Lanes(int all_heads, int width)
      : heads(std::gcd(all_heads, LANES)), tokens(LANES / heads), width(width) {
    for (int n = 0; n < LANES; n++) head[n] = n % heads, token[n] = n / heads;
  }
  // The head and the token of each lane.
  Hashes head, token;

  // Copies `count` queries into lanes, `tokens` of them to a row of `to`, and pads the last row
  // with zeros. `collect` is the inverse.
  void spread(Matrix from, int count, Strided to) const {
    gather(from, tokens, from.stride, count, to);
  }
  void collect(Strided from, int count, Matrix to) const { scatter(from, tokens, count, to); }

  // Copies each key or value into its own row, once for each query that a vector holds. Its
  // gradient is therefore a sum over those copies, which `collect_repeats` takes.
  void repeat(Matrix from, int count, Strided to) const { gather(from, 1, 0, count, to); }
  void collect_repeats(Strided from, int count, Matrix to) const { scatter(from, 1, count, to); }

 private:
  static constexpr int HALF = LANES / 2;
  // If a vector holds exactly two heads of a token, half as many vectors need to be shuffled.
  bool in_pairs() const { return width == HALF && heads > 1; }

  // This reads whole vectors, which may reach past the end of a head. Buffer leaves room for that.
  NOINLINE void gather(Matrix from, int step, int64_t apart, int count, Strided to) const {
    int64_t places[LANES];
    for (int n = 0; n < LANES; n++) places[n] = token[n] * apart + head[n] * width;
    for (int first = 0; first < count; first += step, to.data += to.stride) {
      const int filled = first + step <= count ? LANES : (count - first) * heads;
      if (in_pairs()) {
        Vec block[HALF];
        UNROLL for (int n = 0; n < HALF; n++) {
          block[n] = 2 * n < filled ? load(from[first] + places[2 * n]) : Vec{};
        }
        unzip_rows(block);
        UNROLL for (int d = 0; d < HALF; d++) to.data[d] = block[d];
        continue;
      }
      for (int c = 0; c < width; c += LANES) {
        const real* corner = from[first] + c;
        Vec block[LANES];
        if (filled == LANES) {
          UNROLL for (int n = 0; n < LANES; n++) block[n] = load(corner + places[n]);
        } else {
          UNROLL for (int n = 0; n < LANES; n++) {
            block[n] = n < filled ? load(corner + places[n]) : Vec{};
          }
        }
        transpose(block);
        // What is written past the head's width is overwritten by the next row, or lies in spare
        // room.
        UNROLL for (int d = 0; d < LANES; d++) to.data[c + d] = block[d];
      }
    }
  }

  NOINLINE void scatter(Strided from, int step, int count, Matrix to) const {
    int64_t places[LANES];
    for (int n = 0; n < LANES; n++) places[n] = token[n] * to.stride + head[n] * width;
    for (int first = 0; first < count; first += step, from.data += from.stride) {
      const int filled = std::min(step, count - first) * heads;
      if (in_pairs()) {
        Vec block[HALF];
        UNROLL for (int d = 0; d < HALF; d++) block[d] = from.data[d];
        zip_rows(block);
        UNROLL for (int half = HALF / 2; half; half /= 2) {
          if (2 * half < step * heads) break;
          UNROLL for (int n = 0; n < half; n++) block[n] += block[n + half];
        }
        UNROLL for (int n = 0; n < HALF; n++) {
          if (2 * n < filled) store(to[first] + places[2 * n], block[n]);
        }
        continue;
      }
      along(width, EACH(c, size) {
        Vec block[LANES];
        UNROLL for (int d = 0; d < LANES; d++) block[d] = from.data[c + d];
        transpose(block);
        UNROLL for (int half = LANES / 2; half; half /= 2) {
          if (half < step * heads) break;
          UNROLL for (int n = 0; n < half; n++) block[n] += block[n + half];
        }
        UNROLL for (int n = 0; n < LANES; n++) {
          if (n < filled) store(to[first] + c + places[n], block[n], size);
        }
      });
    }
  }
};
