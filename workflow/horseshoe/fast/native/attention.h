// Attention over one sequence. Each lane holds one query, so the softmax never sums across lanes
// and a head of any width keeps the vectors full.
#pragma once
#include "dropout.h"
#include "product.h"

template <int BLOCK>
INLINE void combine_block(Vec* out, Factor weights, const Vec* vectors, int depth, bool add) {
  Vec sums[BLOCK];
#pragma GCC unroll 8
  for (int m = 0; m < BLOCK; m++) sums[m] = add ? out[m] : Vec{};
  for (int k = 0; k < depth; k++) {
    const real* column = weights.data + k * weights.column_stride;
#pragma GCC unroll 8
    for (int m = 0; m < BLOCK; m++) sums[m] += column[m * weights.row_stride] * vectors[k];
  }
#pragma GCC unroll 8
  for (int m = 0; m < BLOCK; m++) out[m] = sums[m];
}

// out[m] (+)= the sum over k of weights[m, k] vectors[k].
INLINE void combine(Vec* out, int count, Factor weights, const Vec* vectors, int depth,
                    bool add = false) {
  auto from = [&](int m) {
    return Factor{weights.data + m * weights.row_stride, weights.row_stride, weights.column_stride};
  };
  int m = 0;
  for (; m + 8 <= count; m += 8) combine_block<8>(out + m, from(m), vectors, depth, add);
  for (; m + 4 <= count; m += 4) combine_block<4>(out + m, from(m), vectors, depth, add);
  for (; m < count; m++) combine_block<1>(out + m, from(m), vectors, depth, add);
}

INLINE Matrix as_matrix(Vec* vectors) { return {(real*)vectors, LANES}; }

// Up to LANES rows of [rows, width] as `width` vectors, and back.
inline void rows_to_lanes(Matrix from, int rows, int width, Vec* to) {
  along(width, EACH(c, n) { transpose_block(from.from(0, c), rows, n, as_matrix(to + c), n, LANES); });
}
inline void lanes_to_rows(Vec* from, Matrix to, int rows, int width) {
  along(width, EACH(c, n) {
    transpose_block(as_matrix(from + c), n, LANES, to.from(0, c), rows, n);
  });
}

struct Attention {
  Matrix query, key, value;
  int queries, keys, first_position, row, prefix;
  int width, heads;
  bool causal;
  const real* slopes;  // ALiBi's, or null
  Dropout dropout;

  // The keys that the queries from `top` on can see, for one vector of them.
  int visible(int top) const {
    return causal ? std::min(keys, std::max(prefix, first_position + top + LANES)) : keys;
  }
  size_t saved_size() const { return size_t(vectors_for(queries)) * heads * keys; }
  size_t scratch_size() const { return (2 + 2 * vectors_for(keys)) * width + 2 * keys + LANES; }

  // `saved` gets the softmax weights, negated where they were dropped.
  void forward(Matrix out, Vec* saved, Vec* scratch) const {
    const int head_width = width / heads;
    const real scale = 1 / std::sqrt(real(head_width));
    Vec *asked = scratch, *mixed = asked + width, *weights = mixed + width;
    for (int top = 0; top < queries; top += LANES) {
      int count = std::min(LANES, queries - top), seen = visible(top);
      Vec positions = lane_numbers<Vec>() + real(first_position + top);
      Hashes tokens = dropout.token(row, lane_numbers<Hashes>() + uint32_t(first_position + top));
      rows_to_lanes(query.from(top), count, width, asked);
      for (int head = 0, c = 0; head < heads; head++, c += head_width, saved += seen) {
        combine(weights, seen, plain(key.from(0, c)), asked + c, head_width);
        Vec highest = splat(-INFINITY), total = {}, ahead = -positions;
        for (int j = 0; j < seen; j++, ahead += 1) {
          Vec score = weights[j] * scale;
          if (slopes) score -= slopes[head] * maximum(ahead, -ahead);
          if (causal && j >= prefix) score = ahead > 0 ? splat(-INFINITY) : score;
          highest = maximum(score, highest);
          weights[j] = score;
        }
        for (int j = 0; j < seen; j++) total += weights[j] = exponential(weights[j] - highest);
        Vec share = 1 / total;
        for (int j = 0; j < seen; j++) {
          Vec weight = weights[j] * share;
          Ints kept = ~Ints{};
          if (dropout.threshold) kept = dropout.keeps(tokens + uint32_t(j * heads + head) * GOLDEN);
          saved[j] = kept ? weight : -weight;
          weights[j] = kept ? weight * dropout.gain : Vec{};
        }
        combine(mixed + c, head_width, transposed(value.from(0, c)), weights, seen);
      }
      lanes_to_rows(mixed, out.from(top), count, width);
    }
  }

  // Overwrites the gradients of the queries, keys and values.
  void backward(Matrix d_out, Matrix d_query, Matrix d_key, Matrix d_value, const Vec* saved,
                Vec* scratch) const {
    const int head_width = width / heads, key_blocks = vectors_for(keys);
    const real scale = 1 / std::sqrt(real(head_width));
    Vec *d_mixed = scratch, *d_asked = d_mixed + width;
    Vec *d_keys = d_asked + width, *d_values = d_keys + key_blocks * width;  // a key in each lane
    Vec *weights = d_values + key_blocks * width, *d_scores = weights + keys;
    Vec* flipped = d_scores + keys;
    std::fill(d_keys, weights, Vec{});
    for (int top = 0; top < queries; top += LANES) {
      int count = std::min(LANES, queries - top), seen = visible(top);
      rows_to_lanes(d_out.from(top), count, width, d_mixed);
      for (int c = 0; c < width; c += head_width, saved += seen) {
        combine(d_scores, seen, plain(value.from(0, c)), d_mixed + c, head_width);
        Vec expected = {};
        for (int j = 0; j < seen; j++) {
          weights[j] = maximum(Vec{}, saved[j]) * dropout.gain;
          expected += d_scores[j] *= weights[j];
        }
        for (int j = 0; j < seen; j++) {
          d_scores[j] = (d_scores[j] - maximum(saved[j], -saved[j]) * expected) * scale;
        }
        combine(d_asked + c, head_width, transposed(key.from(0, c)), d_scores, seen);
        for (int j = 0, at = c; j < seen; j += LANES, at += width) {
          int block = std::min(LANES, seen - j);
          rows_to_lanes(as_matrix(d_scores + j), block, LANES, flipped);
          combine(d_keys + at, head_width, transposed(query.from(top, c)), flipped, count, true);
          rows_to_lanes(as_matrix(weights + j), block, LANES, flipped);
          combine(d_values + at, head_width, transposed(d_out.from(top, c)), flipped, count, true);
        }
      }
      lanes_to_rows(d_asked, d_query.from(top), count, width);
    }
    for (int j = 0, at = 0; j < keys; j += LANES, at += width) {
      lanes_to_rows(d_keys + at, d_key.from(j), std::min(LANES, keys - j), width);
      lanes_to_rows(d_values + at, d_value.from(j), std::min(LANES, keys - j), width);
    }
  }
};
