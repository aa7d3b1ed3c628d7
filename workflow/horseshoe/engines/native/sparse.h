// The products of a feed-forward layer whose hidden units are nearly all zero.
//
// Training leaves few of a wide ReLU layer's units active for any one token. Five of the layer's six
// products then consist mostly of terms that are zero, and these kernels leave those out. They add
// the other terms in the order of product.h, so the result has the same bits either way.
#pragma once
#include "dropout.h"
#include "lanes.h"
#include "product.h"

// A hidden unit that is active for a token.
struct Active {
  int32_t token, unit;
  real value, gradient;  // the gradient is that of the value before ReLU
};

struct ActiveList {
  const Active *first, *stop;
  const Active* begin() const { return first; }
  const Active* end() const { return stop; }
};

// Sets out = start + the sum of FACTOR * rows[ROW] over the list, for VECTORS vectors of columns.
// `start` may be null.
template <int32_t Active::*ROW, real Active::*FACTOR, int VECTORS>
INLINE void add_listed_rows(ActiveList list, Matrix rows, const real* start, real* out) {
  Vec sums[VECTORS] = {};
  for (const Active& active : list) {
    const real *row = rows[active.*ROW], factor = active.*FACTOR;
    UNROLL for (int v = 0; v < VECTORS; v++) sums[v] += factor * load(row + v * LANES);
  }
  UNROLL for (int v = 0; v < VECTORS; v++) {
    store(out + v * LANES, start ? sums[v] + load(start + v * LANES) : sums[v]);
  }
}

// For each i from `first` to `stop`, sets out[i] = start[i] + the sum over list(i).
template <int32_t Active::*ROW, real Active::*FACTOR, class List>
NOINLINE void sparse_product(List list, Matrix rows, Matrix start, Matrix out, int first, int stop,
                             int columns) {
  in_chunks<4, 2>(columns / (2 * LANES), CHUNK(pair, pairs) {
    const int c = 2 * pair * LANES;
    for (int i = first; i < stop; i++) {
      const ActiveList own = list(i);
      if (own.first == own.stop && start.data == out.data) continue;
      add_listed_rows<ROW, FACTOR, 2 * decltype(pairs)::value>(
          own, rows.from(0, c), start.from_if_any(i, c).data, out[i] + c);
    }
  });
}

// Sets out[columns, rows] = start + transpose(from[rows, columns]). Both are whole vectors.
inline void add_transposed(Matrix from, Matrix start, Matrix out, int rows, int columns) {
  for (int c = 0; c < columns; c += LANES) {
    for (int r = 0; r < rows; r += LANES) {
      Vec block[LANES];
      UNROLL for (int n = 0; n < LANES; n++) block[n] = load(from[r + n] + c);
      transpose(block);
      UNROLL for (int n = 0; n < LANES; n++) {
        store(out[c + n] + r, start.data ? block[n] + load(start[c + n] + r) : block[n]);
      }
    }
  }
}

// The active units of one hidden layer, which stand in for its values and their gradient. The layer
// is computed by the matrix `up`, [units, width], and read by the matrix `down`, [width, units].
class SparseLayer {
 public:
  // The kernels here are faster if at most one unit in this many is positive.
  static constexpr int SPARSENESS = 6;

  // Whether the list holds the layer's values. If not, they are in the usual matrix.
  bool is_listed = false;

  // Applies ReLU and dropout to `before`, [tokens, units], and lists what is left. It gives up, and
  // leaves `before` as it was, once too many units are positive. key(t) is a token's dropout hash.
  template <class Key>
  void list(Matrix before, int tokens, int units, int width, Dropout dropout, Key key) {
    is_listed = false;
    if (units % WORD || width % (2 * LANES)) return;
    this->tokens = tokens, this->units = units, this->width = width, gain = dropout.gain;
    blocks = (units + PANEL_DEPTH - 1) / PANEL_DEPTH;
    by_token.clear(), token_starts.clear();
    for (int t = 0; t < tokens; t++) {
      const uint32_t hash = key(t);
      for (int c = 0; c < units; c += WORD) {
        if (c % PANEL_DEPTH == 0) token_starts.push_back(by_token.size());
        for (uint32_t bits = positives(before[t] + c); bits; bits &= bits - 1) {
          const int unit = c + __builtin_ctz(bits);
          if (dropout.keeps_one(hash, unit)) by_token.push_back({t, unit, before[t][unit] * gain, 0});
        }
      }
      // The first few tokens have some slack, since they need not be typical.
      if (by_token.size() * SPARSENESS > size_t(t + 4) * units) return;
    }
    token_starts.push_back(by_token.size());
    is_listed = true;
  }

  // Sets out = bias + values * transpose(down).
  void forward(Team& team, Matrix down, Matrix bias, Matrix out) {
    down_rows = transposed.shape(units, width);
    team.split(units, BAND, ELEMENT_COST * width, [&](int first, int stop) {
      for (int top = first; top < stop; top += BAND) {
        add_transposed(down.from(0, top), {}, down_rows.from(top), width, std::min(BAND, stop - top));
      }
    });
    sum_over_units<&Active::value>(team, down_rows, bias, out);
  }

  // From the gradient `dy` of `forward`'s result, finds that of the active units, and sets
  // d_down = start + transpose(dy) * values.
  void backward_down(Team& team, Matrix dy, Matrix start, Matrix d_down) {
    team.split(tokens, 1, cost() / tokens, [&](int first, int stop) {
      for (int t = first; t < stop; t++) find_gradients(t, dy[t]);
    });
    sort_by_unit();
    team.split(units, BAND, cost() / units, [&](int first, int stop) {
      const Matrix band = scratch().shape(BAND, width);
      for (int top = first; top < stop; top += BAND) {
        const int height = std::min(BAND, stop - top);
        for (int slice = 0; slice < slices; slice++) {
          auto list = [&](int i) { return of_unit(top + i, slice); };
          sparse_product<&Active::token, &Active::value>(list, dy, {}, band, 0, height, width);
          add_transposed(band, (slice ? d_down : start).from_if_any(0, top), d_down.from(0, top),
                         height, width);
        }
      }
    });
  }

  // Follows `backward_down`. Adds the units' gradients to `d_bias`, if that is not null, and sets
  // d_up = start + transpose(gradients) * x and dx = dx_start + gradients * up.
  void backward_up(Team& team, Matrix x, Matrix up, real* d_bias, Matrix start, Matrix d_up,
                   Matrix dx_start, Matrix dx) {
    if (d_bias) {
      for (const Active& active : by_token) d_bias[active.unit] += active.gradient;
    }
    team.split(units, BAND, cost() / units, [&](int first, int stop) {
      for (int top = first; top < stop; top += BAND) {
        for (int slice = 0; slice < slices; slice++) {
          auto list = [&](int unit) { return of_unit(unit, slice); };
          sparse_product<&Active::token, &Active::gradient>(list, x, slice ? d_up : start, d_up, top,
                                                            std::min(top + BAND, stop), width);
        }
      }
    });
    sum_over_units<&Active::gradient>(team, up, dx_start, dx);
  }

 private:
  static constexpr int WORD = 32;  // units whose signs are gathered into one integer
  static constexpr int BAND = 64;  // units whose rows of a matrix are handled together

  // Returns a bit for each of WORD values, which is set if ReLU keeps it. ReLU keeps a NaN.
  static INLINE uint32_t positives(const real* values) {
    Hashes bits = {};
    UNROLL for (int c = 0; c < WORD; c += LANES) {
      const Hashes kept = __builtin_convertvector(~(load(values + c) <= 0), Hashes);
      bits |= kept & (1u << (lane_numbers<Hashes>() + c));
    }
    uint32_t all = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) all |= bits[lane];
    return all;
  }

  // The time of one product, in the multiplications of a dense one.
  int64_t cost() const { return int64_t(by_token.size()) * width * SPARSENESS; }

  // product.h sums over blocks of units, or over slices of tokens, and then adds up those sums.
  ActiveList of_token(int token, int block) const {
    const int* starts = &token_starts[token * blocks + block];
    return {by_token.data() + starts[0], by_token.data() + starts[1]};
  }
  ActiveList of_unit(int unit, int slice) const {
    const int* starts = &unit_starts[unit * slices + slice];
    return {by_unit.data() + starts[0], by_unit.data() + starts[1]};
  }

  // Sets out[token] = start[token] + the sum of FACTOR * rows[unit] over the token's active units.
  template <real Active::*FACTOR>
  void sum_over_units(Team& team, Matrix rows, Matrix start, Matrix out) const {
    team.split(tokens, 1, cost() / tokens, [&](int first, int stop) {
      for (int block = 0; block < blocks; block++) {
        auto list = [&](int token) { return of_token(token, block); };
        sparse_product<&Active::unit, FACTOR>(list, rows, block ? out : start, out, first, stop, width);
      }
    });
  }

  // Sets the gradient of each of a token's active units: a dot product with its row of `down_rows`.
  // To keep the order of each sum, it is the units that share a pass, and not the terms.
  NOINLINE void find_gradients(int token, const real* dy) {
    constexpr int CHAINS = 8;
    const int stop = token_starts[(token + 1) * blocks];
    for (int first = token_starts[token * blocks]; first < stop; first += CHAINS) {
      const real* rows[CHAINS];
      UNROLL for (int n = 0; n < CHAINS; n++) {
        rows[n] = down_rows[by_token[std::min(first + n, stop - 1)].unit];
      }
      real totals[CHAINS] = {};
      for (int k = 0; k < width; k += PANEL_DEPTH) {
        real sums[CHAINS] = {};
        for (int c = k, end = std::min(width, k + PANEL_DEPTH); c < end; c++) {
          UNROLL for (int n = 0; n < CHAINS; n++) sums[n] = in_register(sums[n] + dy[c] * rows[n][c]);
        }
        UNROLL for (int n = 0; n < CHAINS; n++) totals[n] += sums[n];
      }
      for (int n = 0; n < std::min(CHAINS, stop - first); n++) {
        by_token[first + n].gradient = totals[n] * gain;
      }
    }
  }

  // Fills `by_unit` by a counting sort, which keeps each unit's tokens in order.
  void sort_by_unit() {
    const int length = slice_length(tokens);
    slices = (tokens + length - 1) / length;
    auto place = [&](const Active& active) { return active.unit * slices + active.token / length; };
    unit_starts.assign(units * slices + 2, 0);
    for (const Active& active : by_token) unit_starts[place(active) + 2]++;
    std::partial_sum(unit_starts.begin(), unit_starts.end(), unit_starts.begin());
    by_unit.resize(by_token.size());
    for (const Active& active : by_token) by_unit[unit_starts[place(active) + 1]++] = active;
  }

  int tokens, units, width, blocks, slices;
  real gain;
  std::vector<Active> by_token, by_unit;
  std::vector<int> token_starts, unit_starts;
  Buffer transposed;
  Matrix down_rows;  // the transpose of `down`, which has a row for each unit
};
