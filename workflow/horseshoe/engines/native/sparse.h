// The products of a feed-forward layer whose hidden units are mostly zero.
//
// Training leaves few of a wide ReLU layer's units active for any one token. Five of the layer's six
// products then consist mostly of terms that are zero, and these kernels leave those out. They add
// the other terms in the order of product.h, so the result has the same bits either way.
#pragma once
#include <numeric>

#include "lanes.h"
#include "product.h"

// A hidden unit that is active for a token.
struct Active {
  int32_t token, unit;
  real value, gradient;  // the gradient is that of the value before ReLU
};

// Active units in groups that lie end to end. Group i begins at starts[i].
struct Groups {
  std::vector<Active> actives;
  std::vector<int> starts;
};

// For each group i from `first` to `stop`, sets out[i] = start[i] + the sum of FACTOR * rows[ROW]
// over the group. `start` may be null.
template <int32_t Active::*ROW, real Active::*FACTOR>
NOINLINE void sparse_product(const Active* actives, const int* starts, int first, int stop,
                             Matrix rows, Matrix start, Matrix out, int columns) {
  in_chunks<8, 4>(columns / LANES, CHUNK(vector, count) {
    const int c = vector * LANES;
    for (int i = first; i < stop; i++) {
      Vec sums[decltype(count)::value] = {};
      for (const Active *active = actives + starts[i]; active < actives + starts[i + 1]; active++) {
        const real *row = rows[active->*ROW] + c, factor = active->*FACTOR;
        UNROLL for (int v = 0; v < count; v++) sums[v] += factor * load(row + v * LANES);
      }
      UNROLL for (int v = 0; v < count; v++) {
        if (start.data) sums[v] += load(start[i] + c + v * LANES);
        store(out[i] + c + v * LANES, sums[v]);
      }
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

// The active units of a hidden layer, which stand in for its values and their gradient. The layer is
// computed by the matrix `up`, [units, width], and read by the matrix `down`, [width, units].
class SparseLayer {
 public:
  // Whether the lists hold the layer's values. If not, the dense products are used.
  bool is_listed = false;

  // Lists what is not zero in `values`, [tokens, units], if that is likely to save time.
  void list(Team& team, Matrix values, int tokens, int units, int width) {
    this->tokens = tokens, this->units = units, this->width = width;
    is_listed = units >= FEWEST_UNITS && tokens >= FEWEST_TOKENS && units % LANES == 0 &&
                width % LANES == 0 && is_mostly_zero(values);
    if (!is_listed) return;
    blocks.resize((units + PANEL_DEPTH - 1) / PANEL_DEPTH);
    each_block(team, [&](Block& block, int first, int count) {
      list_by_token(values.from(0, first), count, block.by_token);
    });
  }

  // Sets out = bias + values * transpose(down).
  void forward(Team& team, Matrix down, Matrix bias, Matrix out) {
    down_rows = transposed.shape(units, width);
    each_block(team, [&](Block&, int first, int count) {
      add_transposed(down.from(0, first), {}, down_rows.from(first), width, count);
    });
    sum_over_units<&Active::value>(team, down_rows, bias, out);
  }

  // From the gradient `dy` of `forward`'s result, finds that of the active units, and sets
  // d_down = start + transpose(dy) * values. `gain` is the factor of the layer's dropout.
  void backward_down(Team& team, Matrix dy, real gain, Matrix start, Matrix d_down) {
    each_block(team, [&](Block& block, int first, int count) {
      find_gradients(block.by_token, down_rows.from(first), dy, gain);
      sort_by_unit(block, count);
      const Matrix sums = scratch().shape(count, width), own = d_down.from(0, first);
      for (int slice = 0; slice < slices(); slice++) {
        sum_over_tokens<&Active::value>(block, count, slice, dy, {}, sums);
        add_transposed(sums, slice ? own : start.from_if_any(0, first), own, count, width);
      }
    });
  }

  // Follows `backward_down`. Adds the units' gradients to `d_bias`, if that is not null, and sets
  // d_up = start + transpose(gradients) * x and dx = dx_start + gradients * up.
  void backward_up(Team& team, Matrix x, Matrix up, real* d_bias, Matrix start, Matrix d_up,
                   Matrix dx_start, Matrix dx) {
    each_block(team, [&](Block& block, int first, int count) {
      if (d_bias) {
        real* own = d_bias + first;
        for (const Active& active : block.by_token.actives) own[active.unit] += active.gradient;
      }
      for (int slice = 0; slice < slices(); slice++) {
        const Matrix so_far = (slice ? d_up : start).from_if_any(first, 0);
        sum_over_tokens<&Active::gradient>(block, count, slice, x, so_far, d_up.from(first));
      }
    });
    sum_over_units<&Active::gradient>(team, up, dx_start, dx);
  }

 private:
  // A term takes up to this many times as long here as in a dense product.
  static constexpr int SLOWDOWN = 4;
  // A smaller layer does not repay the lists, or the transposing of `down`.
  static constexpr int FEWEST_UNITS = 512, FEWEST_TOKENS = 64;

  // product.h sums over blocks of PANEL_DEPTH units, or over slices of the tokens, and then adds up
  // those sums. Within a block, units are numbered from 0.
  struct Block {
    Groups by_token;
    Groups by_unit;  // each unit's group for the first slice, then for the second, and so on
  };
  int slices() const { return (tokens + slice_length(tokens) - 1) / slice_length(tokens); }

  // Calls visit(block, its first unit, its number of units), with the blocks shared among the team.
  template <class Visit>
  void each_block(Team& team, Visit visit) {
    team.each(blocks.size(), [&](int b) {
      visit(blocks[b], b * PANEL_DEPTH, std::min(PANEL_DEPTH, units - b * PANEL_DEPTH));
    });
  }

  // Judges by a sample of the tokens. A wrong guess costs only time.
  bool is_mostly_zero(Matrix values) const {
    int64_t seen = 0, zeros = 0;
    for (int t = 0; t < tokens; t += 13, seen += units) {
      zeros += std::count(values[t], values[t] + units, real(0));
    }
    return (seen - zeros) * SLOWDOWN <= seen;
  }

  void list_by_token(Matrix values, int count, Groups& groups) const {
    groups.actives.clear(), groups.starts.assign(1, 0);
    for (int t = 0; t < tokens; t++) {
      const real* row = values[t];
      // These loops have no branch, since the processor could not predict one.
      int is_active[PANEL_DEPTH], found[PANEL_DEPTH];
      size_t n = 0;
      for (int unit = 0; unit < count; unit++) is_active[unit] = row[unit] != 0;
      UNROLL for (int unit = 0; unit < count; unit++) found[n] = unit, n += is_active[unit];
      groups.actives.resize(groups.starts[t] + n);
      Active* actives = groups.actives.data() + groups.starts[t];
      for (size_t i = 0; i < n; i++) actives[i] = {t, found[i], row[found[i]], 0};
      groups.starts.push_back(groups.actives.size());
    }
  }

  // A counting sort, which keeps each unit's tokens in order.
  void sort_by_unit(Block& block, int count) const {
    auto& [sorted, starts] = block.by_unit;
    const int length = slice_length(tokens);
    auto each_active = [&](auto visit) {
      for (int t = 0; t < tokens; t++) {
        for (int i = block.by_token.starts[t]; i < block.by_token.starts[t + 1]; i++) {
          const Active& active = block.by_token.actives[i];
          visit(active, t / length * count + active.unit);
        }
      }
    };
    starts.assign(slices() * count + 2, 0);
    each_active([&, at = starts.data()](const Active&, int group) { at[group + 2]++; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sorted.resize(block.by_token.actives.size());
    each_active([to = sorted.data(), at = starts.data()](const Active& active, int group) {
      to[at[group + 1]++] = active;
    });
  }

  // Sets each active unit's gradient, from the dot product of its row of `rows` with its token's
  // row of `dy`. To keep the order of each sum, a lane holds a unit and not a term.
  NOINLINE void find_gradients(Groups& groups, Matrix rows, Matrix dy, real gain) const {
    for (int t = 0; t < tokens; t++) {
      Active* actives = groups.actives.data() + groups.starts[t];
      along(groups.starts[t + 1] - groups.starts[t], EACH(first, count) {
        const real* own[LANES];
        UNROLL for (int n = 0; n < LANES; n++) own[n] = rows[actives[first + std::min(n, count - 1)].unit];
        Vec total = {};
        for (int k = 0; k < width; k += PANEL_DEPTH) {
          Vec sum = {};
          for (int c = k; c < std::min(width, k + PANEL_DEPTH); c += LANES) {
            Vec block[LANES];
            UNROLL for (int n = 0; n < LANES; n++) block[n] = load(own[n] + c);
            transpose(block);
            UNROLL for (int n = 0; n < LANES; n++) sum += dy[t][c + n] * block[n];
          }
          total += sum;
        }
        for (int n = 0; n < count; n++) actives[first + n].gradient = total[n] * gain;
      });
    }
  }

  // Sets out[token] = start[token] + the sum of FACTOR * rows[unit] over the token's active units.
  template <real Active::*FACTOR>
  void sum_over_units(Team& team, Matrix rows, Matrix start, Matrix out) const {
    team.split(tokens, 1, int64_t(units) * width / SLOWDOWN, [&](int first, int stop) {
      for (size_t b = 0; b < blocks.size(); b++) {
        const Groups& groups = blocks[b].by_token;
        sparse_product<&Active::unit, FACTOR>(groups.actives.data(), groups.starts.data(), first,
                                              stop, rows.from(b * PANEL_DEPTH), b ? out : start,
                                              out, width);
      }
    });
  }

  // Sets out[unit] = start[unit] + the sum of FACTOR * rows[token] over one slice of its tokens.
  template <real Active::*FACTOR>
  void sum_over_tokens(const Block& block, int count, int slice, Matrix rows, Matrix start,
                       Matrix out) const {
    const Groups& groups = block.by_unit;
    sparse_product<&Active::token, FACTOR>(groups.actives.data(), &groups.starts[slice * count], 0,
                                           count, rows, start, out, width);
  }

  int tokens, units, width;
  std::vector<Block> blocks;
  Buffer transposed;
  Matrix down_rows;  // the transpose of `down`, which has a row for each unit
};
