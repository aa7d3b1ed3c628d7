// Multi-head attention over one sequence, forwards and backwards.
//
// The usual layout puts a head's channels in the lanes of a SIMD vector. Here each lane holds one
// head of one query instead. The softmax then never sums across lanes, and the vectors are full for
// any head width. Heads fill the lanes before queries do, so with as many heads as lanes, no work
// is spent on keys that a query cannot see.
#pragma once
#include <numeric>

#include "dropout.h"

// A table of vectors whose rows are `stride` vectors apart.
struct Strided {
  Vec* data;
  int64_t stride;
  INLINE Vec* operator[](int64_t row) const { return data + row * stride; }
};

// Calls visit(start, count) over a head's channels, in chunks that fit in the registers.
template <class Visit>
INLINE void in_chunks(int width, Visit visit) {
  int start = 0;
  for (; start + 8 <= width; start += 8) visit(start, std::integral_constant<int, 8>{});
  for (; start + 4 <= width; start += 4) visit(start, std::integral_constant<int, 4>{});
  for (; start < width; start++) visit(start, std::integral_constant<int, 1>{});
}
#define CHUNK(start, count) [&](int start, auto count) __attribute__((always_inline))

// For each of `count` rows, sets out[j] = factor * dot(x, rows[j]), in every lane separately.
INLINE void dot_products(Vec* out, const Vec* x, Strided rows, int count, int width, real factor) {
  in_chunks(width, CHUNK(c, size) {
    Vec held[size];
    UNROLL for (int d = 0; d < size; d++) held[d] = x[c + d] * factor;
    const Vec* row = rows.data + c;
    for (int j = 0; j < count; j++, row += rows.stride) {
      Vec total = held[0] * row[0];
      UNROLL for (int d = 1; d < size; d++) total += held[d] * row[d];
      out[j] = c ? out[j] + total : total;
    }
  });
}

// Sets out = factor * the sum of weights[j] * rows[j], over first <= j < stop.
INLINE void weighted_sum(Vec* out, Strided weights, Strided rows, int first, int stop, int width,
                         Vec factor) {
  in_chunks(width, CHUNK(c, size) {
    Vec totals[size] = {};
    const Vec *row = rows[first] + c, *weight = weights[first];
    for (int j = first; j < stop; j++, row += rows.stride, weight += weights.stride) {
      UNROLL for (int d = 0; d < size; d++) totals[d] += *weight * row[d];
    }
    UNROLL for (int d = 0; d < size; d++) out[c + d] = totals[d] * factor;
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
  // This reads whole vectors, which may reach past the end of a head. Buffer leaves room for that.
  NOINLINE void gather(Matrix from, int step, int64_t apart, int count, Strided to) const {
    int64_t places[LANES];
    for (int n = 0; n < LANES; n++) places[n] = token[n] * apart + head[n] * width;
    for (int first = 0; first < count; first += step, to.data += to.stride) {
      const int filled = first + step <= count ? LANES : (count - first) * heads;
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
    return size_t(blocks()) * weights_stride() + 3 * table_size(blocks()) + 2 * table_size(keys);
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
    const Dropout dropout = this->dropout;
    Vec* weights = scratch;
    for (int head = 0, c = 0; head < heads; head += lanes.heads, c = head * width) {
      lanes.spread(query.from(0, c), queries, q);
      lanes.repeat(key.from(0, c), keys, k);
      lanes.repeat(value.from(0, c), keys, v);
      for (int block = 0; block < count; block++) {
        const int seen = visible(block), first = first_position + block * lanes.tokens;
        const Hashes positions = lanes.token + uint32_t(first);
        dot_products(weights, q[block], k, seen, width, scale);
        if (slopes) add_alibi(weights, seen, head, positions);
        for (int j = std::max(prefix, first + 1); causal && j < seen; j++) {
          weights[j] = __builtin_convertvector(positions, Ints) < j ? splat(-INFINITY) : weights[j];
        }
        Vec highest = weights[0], total = {};
        for (int j = 1; j < seen; j++) highest = maximum(weights[j], highest);
        Hashes counters = dropout.token(row, positions) + (lanes.head + uint32_t(head)) * GOLDEN;
        const uint32_t next_key = heads * GOLDEN;
        for (int j = 0; j < seen; j++, counters += next_key) {
          Vec odds = exponential(weights[j] - highest);
          total += odds;
          if (dropout.threshold) odds = dropout.keeps(counters) ? odds : -odds;
          if (saved) saved[j] = odds;
          weights[j] = maximum(Vec{}, odds);
        }
        const Vec share = 1 / total;
        if (saved) saved[keys] = share, saved += weights_stride();
        weighted_sum(q[block], {weights, 1}, v, 0, seen, width, share * dropout.gain);
      }
      lanes.collect(q, queries, out.from(0, c));
    }
  }

  // Overwrites the gradients of the queries, keys and values. It also destroys `saved`.
  void backward(Matrix d_out, Matrix d_query, Matrix d_key, Matrix d_value, Vec* saved,
                Vec* scratch) const {
    const int width = lanes.width, count = blocks();
    const Vec scale = splat(1 / std::sqrt(real(width))), gain = splat(dropout.gain);
    const Strided q = table(scratch, count), d_mixed = table(scratch, count);
    const Strided dq = table(scratch, count), k = table(scratch, keys), v = table(scratch, keys);
    const Strided d_scores{scratch, weights_stride()};
    for (int head = 0, c = 0; head < heads; head += lanes.heads, c = head * width) {
      const Strided weights{std::exchange(saved, saved + count * d_scores.stride), d_scores.stride};
      lanes.spread(query.from(0, c), queries, q);
      lanes.spread(d_out.from(0, c), queries, d_mixed);
      lanes.repeat(key.from(0, c), keys, k);
      lanes.repeat(value.from(0, c), keys, v);
      for (int block = 0; block < count; block++) {
        const int seen = visible(block);
        Vec *d = d_scores[block], *odds = weights[block], share = odds[keys], expected = {};
        dot_products(d, d_mixed[block], v, seen, width, dropout.gain);
        for (int j = 0; j < seen; j++) expected += d[j] *= maximum(Vec{}, odds[j]);
        expected *= share;
        for (int j = 0; j < seen; j++) {
          d[j] = (d[j] - maximum(odds[j], -odds[j]) * expected) * share;
          odds[j] = maximum(Vec{}, odds[j]) * share;
        }
        weighted_sum(dq[block], {d, 1}, k, 0, seen, width, scale);
      }
      // The keys and values are no longer needed, so their tables now receive their gradients.
      for (int j = 0, first = 0; j < keys; j++) {
        while (first < count && visible(first) <= j) first++;
        weighted_sum(k[j], {d_scores.data + j, d_scores.stride}, q, first, count, width, scale);
        weighted_sum(v[j], {weights.data + j, weights.stride}, d_mixed, first, count, width, gain);
      }
      lanes.collect(dq, queries, d_query.from(0, c));
      lanes.collect_repeats(k, keys, d_key.from(0, c));
      lanes.collect_repeats(v, keys, d_value.from(0, c));
    }
  }

  // Subtracts each head's slope times the distance between query and key.
  void add_alibi(Vec* scores, int seen, int head, Hashes positions) const {
    Vec slope, ahead = -__builtin_convertvector(positions, Vec);
    for (int n = 0; n < LANES; n++) slope[n] = slopes[head + lanes.head[n]];
    for (int j = 0; j < seen; j++, ahead += 1) scores[j] -= slope * maximum(ahead, -ahead);
  }
};
