// Multi-head attention over one sequence, forwards and backwards, in the layout of lanes.h.
#pragma once
#include "dropout.h"
#include "lanes.h"

// How many blocks of queries are handled together. Their weights stay in the CPU cache even on long
// rows, and they share each pass over the keys and values.
constexpr int GROUP = 12;

// One sequence's attention: its inputs, its mask and its dropout.
struct Attention {
  const Lanes& lanes;
  Matrix query, key, value;
  int queries, keys, first_position, row, prefix, heads;
  bool causal;
  const real* slopes;  // ALiBi's slope for each head, or null
  Dropout dropout;

  // A block is the queries that share one vector. Returns the number of blocks.
  int blocks() const { return (queries + lanes.tokens - 1) / lanes.tokens; }
  // Returns how many keys the block's last query can see.
  int visible(int block) const {
    int stop = first_position + (block + 1) * lanes.tokens;
    return causal ? std::min(keys, std::max(prefix, stop)) : keys;
  }
  // Each stride is an odd number of vectors, so that a column is spread over the CPU cache's sets.
  int weights_stride() const { return (keys + 1) | 1; }
  int head_stride() const { return lanes.width | 1; }
  size_t saved_size() const { return size_t(heads / lanes.heads) * blocks() * weights_stride(); }
  size_t scratch_size() const {
    return 2 * GROUP * weights_stride() + 3 * table_size(blocks()) + 4 * table_size(keys);
  }
  size_t table_size(int rows) const { return size_t(rows) * head_stride() + LANES; }
  // Takes a table with this many rows from the scratch memory.
  Strided table(Vec*& scratch, int rows) const {
    return {std::exchange(scratch, scratch + table_size(rows)), head_stride()};
  }

  // Writes attention's output to `out`. For the backward pass, `saved` gets each block's
  // unnormalised weights ("odds"), negated where dropout removed them, and then the reciprocal of
  // their sum. `saved` is null in inference.
  void forward(Matrix out, Vec* saved, Vec* scratch) const {
    const int width = lanes.width, count = blocks();
    const real scale = 1 / std::sqrt(real(width));
    const Strided q = table(scratch, count), k = table(scratch, keys), v = table(scratch, keys);
    const Strided weights{scratch, weights_stride()};
    for (int head = 0, c = 0; head < heads; head += lanes.heads, c = head * width) {
      lanes.spread(query.from(0, c), queries, q);
      lanes.repeat(key.from(0, c), keys, k);
      lanes.repeat(value.from(0, c), keys, v);
      for (int top = 0; top < count; top += TOGETHER) {
        const int height = std::min(TOGETHER, count - top), most = visible(top + height - 1);
        auto seen = [&](int i) { return visible(top + i); };
        dot_products(weights, q.from(top), k, height, seen, width, scale, {saved, weights.stride});
        Vec shares[TOGETHER];
        for (int i = 0; i < height; i++) {
          shares[i] = softmax(weights[i], saved, top + i, head);
          for (int j = seen(i); j < most; j++) weights[i][j] = Vec{};
          if (saved) saved[keys] = shares[i], saved += weights.stride;
        }
        weighted_sums(q.from(top), {}, {weights.data, weights.stride, 1}, v, height,
                      [&](int, int last) { return std::pair{0, seen(last)}; }, width,
                      [&](int i) { return shares[i] * dropout.gain; });
      }
      lanes.collect(q, queries, out.from(0, c));
    }
  }

  // Turns a block's scores into odds, with zeros where dropout removes them. Returns the reciprocal
  // of their sum before dropout.
  INLINE Vec softmax(Vec* scores, Vec* saved, int block, int head) const {
    const Dropout dropout = this->dropout;
    const int seen = visible(block), first = first_position + block * lanes.tokens;
    const Hashes positions = lanes.token + uint32_t(first);
    if (slopes) add_alibi(scores, seen, head, positions);
    for (int j = std::max(prefix, first + 1); causal && j < seen; j++) {
      scores[j] = __builtin_convertvector(positions, Ints) < j ? splat(-INFINITY) : scores[j];
    }
    Vec highest = scores[0], other = scores[seen - 1], total = {};
    for (int j = 1; j + 1 < seen; j += 2) {
      highest = maximum(scores[j], highest), other = maximum(scores[j + 1], other);
    }
    highest = maximum(highest, other);
    Hashes counters = dropout.token(row, positions) + (lanes.head + uint32_t(head)) * GOLDEN;
    const uint32_t next_key = heads * GOLDEN;
    const Vec zero = in_register(Vec{});  // with a constant, GCC does not use its max instruction
    for (int j = 0; j < seen; j++, counters += next_key) {
      Vec odds = exponential(scores[j] - highest);
      total += odds;
      if (dropout.threshold) odds = dropout.keeps(counters) ? odds : -odds;
      if (saved) saved[j] = odds;
      scores[j] = maximum(zero, odds);
    }
    return 1 / total;
  }

  // Overwrites the gradients of the queries, keys and values.
  void backward(Matrix d_out, Matrix d_query, Matrix d_key, Matrix d_value, Vec* saved,
                Vec* scratch) const {
    const int width = lanes.width, count = blocks(), stride = weights_stride();
    const Vec scale = splat(1 / std::sqrt(real(width))), gain = splat(dropout.gain);
    const Strided q = table(scratch, count), d_mixed = table(scratch, count);
    const Strided dq = table(scratch, count), k = table(scratch, keys), v = table(scratch, keys);
    // After the only group, the keys and values are no longer needed, and give up their tables.
    const Strided dk = count > GROUP ? table(scratch, keys) : k;
    const Strided dv = count > GROUP ? table(scratch, keys) : v;
    const Strided d_scores{scratch, stride}, weights = d_scores.from(std::min(GROUP, count));
    for (int head = 0, c = 0; head < heads; head += lanes.heads, c = head * width) {
      lanes.spread(query.from(0, c), queries, q);
      lanes.spread(d_out.from(0, c), queries, d_mixed);
      lanes.repeat(key.from(0, c), keys, k);
      lanes.repeat(value.from(0, c), keys, v);
      for (int top = 0; top < count; top += GROUP) {
        const int height = std::min(GROUP, count - top);
        for (int first = 0; first < height; first += TOGETHER) {
          const int block = top + first, some = std::min(TOGETHER, height - first);
          auto seen = [&](int i) { return visible(block + i); };
          const Strided d = d_scores.from(first);
          dot_products(d, d_mixed.from(block), v, some, seen, width, dropout.gain, {saved, stride});
          for (int i = 0; i < some; i++, saved += stride) {
            softmax_backward(d[i], weights[first + i], saved, seen(i));
          }
          weighted_sums(dq.from(block), {}, {d.data, stride, 1}, k, some,
                        [&](int, int last) { return std::pair{0, seen(last)}; }, width,
                        [&](int) { return scale; });
        }
        auto add_to_keys = [&](Strided sums, Strided factors, Strided rows, Vec last_factor) {
          const Vec factor = top + height == count ? last_factor : splat(1);
          int first = 0;
          auto readers = [&](int key, int) {
            while (first < height && visible(top + first) <= key) first++;
            return std::pair{first, height};
          };
          weighted_sums(sums, top ? sums : Strided{}, {factors.data, 1, stride}, rows.from(top),
                        keys, readers, width, [&](int) { return factor; });
        };
        add_to_keys(dk, d_scores, q, scale);
        add_to_keys(dv, weights, d_mixed, gain);
      }
      lanes.collect(dq, queries, d_query.from(0, c));
      lanes.collect_repeats(dk, keys, d_key.from(0, c));
      lanes.collect_repeats(dv, keys, d_value.from(0, c));
    }
  }

  // Turns `d` from the gradient of a block's weights into that of its scores, and writes the weights
  // themselves. Both end in the zeros that `weighted_sums` may read.
  INLINE void softmax_backward(Vec* d, Vec* weights, const Vec* odds, int seen) const {
    const Vec share = odds[keys];
    const Vec zero = in_register(Vec{});
    Vec expected = {};
    for (int j = 0; j < seen; j++) expected += d[j] *= maximum(zero, odds[j]);
    expected *= share;
    for (int j = 0; j < seen; j++) {
      d[j] = (d[j] - maximum(odds[j], -odds[j]) * expected) * share;
      weights[j] = maximum(zero, odds[j]) * share;
    }
    const int end = std::min(keys, seen + (TOGETHER - 1) * lanes.tokens);
    for (int j = seen; j < end; j++) d[j] = weights[j] = Vec{};
  }

  // Subtracts each head's slope times the distance between query and key.
  void add_alibi(Vec* scores, int seen, int head, Hashes positions) const {
    Vec slope, ahead = -__builtin_convertvector(positions, Vec);
    for (int n = 0; n < LANES; n++) slope[n] = slopes[head + lanes.head[n]];
    for (int j = 0; j < seen; j++, ahead += 1) scores[j] -= slope * maximum(ahead, -ahead);
  }
};
