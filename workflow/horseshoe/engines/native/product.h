// Matrix products for inputs of a few hundred rows.
//
// At that size, a BLAS call spends much of its time on packing both operands into its own layout.
// Here only the right operand is packed, into "panels" that are a few vectors wide. The result is
// computed one "tile" at a time: up to TILE_ROWS rows of one panel's columns, held in registers.
// "Depth" is the dimension that is summed over, and FLIPPED means that an operand is transposed.
#pragma once
#include "team.h"

constexpr int TILE_ROWS = 6;
constexpr int TILE_VECTORS = REGISTERS == 32 ? 4 : 2;  // the tile's sums fill the registers
constexpr int PANEL_COLUMNS = TILE_VECTORS * LANES;
constexpr int PANEL_DEPTH = 256;
// A band is as many panels as stay in the L2 cache together.
constexpr int BAND_BYTES = 128 << 10;

constexpr int RUN = 8;  // steps along the depth between two prefetches

// Writes out = sums + start, one number at a time, for a tile that ends within a vector.
NOINLINE inline void add_edge(Matrix sums, Matrix start, Matrix out, int rows, int columns) {
  for (int r = 0; r < rows; r++) {
    for (int c = 0; c < columns; c++) out[r][c] = sums[r][c] + (start.data ? start[r][c] : 0);
  }
}

// The operands of out[rows, columns] = start + left[rows, depth] * panel. If FLIPPED, `left` is
// stored as [depth, rows]; if not, the panel must be packed.
struct Tile {
  Matrix left;
  Matrix panel;
  Matrix start, out;
  int rows, columns, depth;
  Matrix ahead;  // memory that is needed soon; each RUN prefetches the start of one of its rows
};

// Computes ROWS rows of a tile, starting at row `top`. It is not inlined, because that would leave
// too few registers for the loop's addresses.
template <bool FLIPPED, int ROWS, int VECTORS>
NOINLINE void multiply_rows(const Tile& tile, int top) {
  const Matrix out = tile.out.from(top), start = tile.start.from_if_any(top, 0);
  UNROLL for (int r = 0; r < ROWS; r++) {
    UNROLL for (int c = 0; c < VECTORS * LANES; c += LINE) __builtin_prefetch(out[r] + c, 1);
  }
  const int64_t stride = tile.left.stride;
  const real *left = tile.left.data + (FLIPPED ? top : top * stride), *ahead = tile.ahead.data;
  const real* panel = tile.panel.data;
  const int64_t panel_stride = FLIPPED ? tile.panel.stride : PANEL_COLUMNS;
  Vec sums[ROWS][VECTORS] = {};
  auto advance = [&]() __attribute__((always_inline)) {
    Vec right[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) right[v] = load(panel + v * LANES);
    UNROLL for (int r = 0; r < ROWS; r++) {
      real factor = left[FLIPPED ? r : r * stride];
      UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] += factor * right[v];
      // Keeps the compiler from loading factors early, which would use up the registers.
      asm volatile("" ::: "memory");
    }
    left += FLIPPED ? stride : 1, panel += panel_stride;
  };
  for (int runs = tile.depth / RUN; runs > 0; runs--, ahead += tile.ahead.stride) {
    __builtin_prefetch(ahead);
    UNROLL for (int k = 0; k < RUN; k++) advance();
  }
#pragma GCC unroll 1
  for (int k = tile.depth % RUN; k > 0; k--) advance();

  // If the columns end within a vector, `start` must not be read and `out` must not be written past
  // their end.
  if (tile.columns < VECTORS * LANES) {
    real edge[ROWS][VECTORS * LANES];
    UNROLL for (int r = 0; r < ROWS; r++) {
      UNROLL for (int v = 0; v < VECTORS; v++) store(edge[r] + v * LANES, sums[r][v]);
    }
    return add_edge({edge[0], VECTORS * LANES}, start, out, ROWS, tile.columns);
  }
  if (start.data) {
    UNROLL for (int r = 0; r < ROWS; r++) {
      UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] += load(start[r] + v * LANES);
    }
  }
  UNROLL for (int r = 0; r < ROWS; r++) {
    UNROLL for (int v = 0; v < VECTORS; v++) store(out[r] + v * LANES, sums[r][v]);
  }
}

// Computes a tile. One with fewer than TILE_ROWS rows is split into parts of 4, 2 and 1.
template <bool FLIPPED, int VECTORS>
INLINE void multiply_narrow(const Tile& tile) {
  if (tile.rows == TILE_ROWS) return multiply_rows<FLIPPED, TILE_ROWS, VECTORS>(tile, 0);
  if (tile.rows & 4) multiply_rows<FLIPPED, 4, VECTORS>(tile, 0);
  if (tile.rows & 2) multiply_rows<FLIPPED, 2, VECTORS>(tile, 0);
  if (tile.rows & 1) multiply_rows<FLIPPED, 1, VECTORS>(tile, tile.rows - 1);
}

template <bool FLIPPED>
INLINE void multiply(const Tile& tile) {
  if (tile.columns > PANEL_COLUMNS / 2) multiply_narrow<FLIPPED, TILE_VECTORS>(tile);
  else multiply_narrow<FLIPPED, TILE_VECTORS / 2>(tile);
}

// Copies right[depth, columns] into a panel of consecutive vectors, padded with zeros. If FLIPPED,
// `right` is stored as [columns, depth].
template <bool FLIPPED>
void pack_panel(Matrix right, int depth, int columns, Vec* panel) {
  Matrix packed{(real*)panel, PANEL_COLUMNS};
  if (columns < PANEL_COLUMNS) std::fill_n(panel, depth * TILE_VECTORS, Vec{});
  if (FLIPPED) {
    along(columns, EACH(c, height) {
      along(depth, EACH(k, n) { transpose(right.from(c, k), packed.from(k, c), height, n); });
    });
  } else if (columns == PANEL_COLUMNS) {
    for (int k = 0; k < depth; k++) {
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) *panel++ = load(right[k] + v * LANES);
    }
  } else {
    for (int k = 0; k < depth; k++) {
      along(columns, EACH(c, count) { store(packed[k] + c, load(right[k] + c, count)); });
    }
  }
}

// Computes out[rows, columns] = start + x[rows, depth] * weights. The weights are [depth, columns]
// or, if FLIPPED, [columns, depth]. `start` may be `out` itself, a bias (with stride 0), or null.
// The weights come from main memory, so each panel is prefetched while the one before it is in use.
template <bool FLIPPED>
void apply_weights(Matrix x, Matrix weights, Matrix start, Matrix out, int rows, int columns,
                   int depth) {
  alignas(LINE_BYTES) Vec panel[PANEL_DEPTH * TILE_VECTORS];
  const Matrix packed{(real*)panel, PANEL_COLUMNS};
  auto corner = [&](int k, int c) { return FLIPPED ? weights.from(c, k) : weights.from(k, c); };
  for (int k = 0; k < depth; k += PANEL_DEPTH, start = out) {
    for (int c = 0; c < columns; c += PANEL_COLUMNS) {
      int deep = std::min(PANEL_DEPTH, depth - k), wide = std::min(PANEL_COLUMNS, columns - c);
      pack_panel<FLIPPED>(corner(k, c), deep, wide, panel);
      Matrix next = c + wide < columns ? corner(k, c + wide) : corner(k + deep, 0);
      Tile tile{x.from(0, k), packed, start.from_if_any(0, c), out.from(0, c), 0, wide, deep, {}};
      for (int top = 0, n = 0; top < rows; top += TILE_ROWS, n++) {
        // Tile n prefetches one row of FLIPPED weights, or else a part of a column of cache lines.
        if (n >= (FLIPPED ? PANEL_COLUMNS : RUN * PANEL_COLUMNS / LINE)) tile.ahead.stride = 0;
        else if (FLIPPED) tile.ahead = {next[n] + LINE - 1, RUN};
        else tile.ahead = next.from(n % RUN * (deep / RUN), n / RUN * LINE + LINE - 1);
        tile.rows = std::min(TILE_ROWS, rows - top);
        multiply<false>(tile);
        tile.left = tile.left.from(TILE_ROWS), tile.out = tile.out.from(TILE_ROWS);
        tile.start = tile.start.from_if_any(TILE_ROWS, 0);
      }
    }
  }
}

// Shares `apply_weights` among the team, and calls finish(top, bottom, left, right) on each part of
// the output. Threads take their own columns if there are enough, so that each weight is read once.
template <bool FLIPPED, class Finish>
void apply_weights(Team& team, Matrix x, Matrix weights, Matrix start, Matrix out, int rows,
                   int columns, int depth, Finish finish) {
  auto part = [&](int top, int bottom, int left, int right) {
    const Matrix own = FLIPPED ? weights.from(left) : weights.from(0, left);
    apply_weights<FLIPPED>(x.from(top), own, start.from_if_any(top, left), out.from(top, left),
                           bottom - top, right - left, depth);
    finish(top, bottom, left, right);
  };
  if (columns >= team.size() * PANEL_COLUMNS) {
    team.split(columns, PANEL_COLUMNS, int64_t(rows) * depth,
               [&](int left, int right) { part(0, rows, left, right); });
  } else {
    team.split(rows, TILE_ROWS, int64_t(columns) * depth,
               [&](int top, int bottom) { part(top, bottom, 0, columns); });
  }
}

// Weights that are packed once, for many products with a few rows each. They lie in the scratch
// memory of the thread that packed them.
struct Panels {
  Vec* vectors;
  int columns, depth;

  // The weights are [depth, columns] or, if FLIPPED, [columns, depth].
  template <bool FLIPPED>
  static Panels of(Matrix weights, int columns, int depth) {
    const size_t count = (columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS;
    const Panels panels{scratch().reserve(count * depth * TILE_VECTORS), columns, depth};
    for (int c = 0; c < columns; c += PANEL_COLUMNS) {
      pack_panel<FLIPPED>(FLIPPED ? weights.from(c) : weights.from(0, c), depth,
                          std::min(PANEL_COLUMNS, columns - c), panels.from(c));
    }
    return panels;
  }

  Vec* from(int column) const { return vectors + int64_t(column) / LANES * depth; }

  // Computes out[rows, columns] = start + x[rows, depth] * weights.
  void apply(Team& team, Matrix x, Matrix start, Matrix out, int rows) const {
    // Two tiles of four rows keep the processor busier than one of six and one of two.
    const int height = rows == 8 ? 4 : TILE_ROWS;
    team.split(columns, PANEL_COLUMNS, int64_t(rows) * depth, [&](int left, int right) {
      for (int c = left; c < right; c += PANEL_COLUMNS) {
        const Matrix panel{(real*)from(c), PANEL_COLUMNS}, ahead{panel.data, 0};
        for (int top = 0; top < rows; top += height) {
          multiply<false>({x.from(top), panel, start.from(top, c), out.from(top, c),
                           std::min(height, rows - top), std::min(PANEL_COLUMNS, right - c), depth,
                           ahead});
        }
      }
    });
  }
};

// A sum over tokens is taken in slices of about equal length. Returns that length.
inline int slice_length(int tokens) {
  const int slices = (tokens + PANEL_DEPTH - 1) / PANEL_DEPTH;
  return (tokens + slices - 1) / slices;
}

// Computes out[rows, columns] = start + transpose(dy[tokens, rows]) * x[tokens, columns]. The
// result is the largest of the three matrices, so it is written a few whole rows at a time.
inline void weight_gradient(Matrix dy, Matrix x, Matrix start, Matrix out, int rows, int columns,
                            int tokens) {
  const int most = slice_length(tokens);
  for (int k = 0; k < tokens; k += most, start = out) {
    const int deep = std::min(most, tokens - k), panel_size = deep * TILE_VECTORS;
    const int bands = (size_t(deep) * columns * sizeof(real) + BAND_BYTES - 1) / BAND_BYTES;
    const int panels = (columns + bands * PANEL_COLUMNS - 1) / (bands * PANEL_COLUMNS);
    Vec* band = scratch().reserve(panels * panel_size);
    // A narrow input is nearly in the form of panels already.
    const bool packs = columns > 128 || columns % PANEL_COLUMNS;
    for (int first = 0; first < columns; first += panels * PANEL_COLUMNS) {
      const int end = std::min(columns, first + panels * PANEL_COLUMNS);
      Vec* panel = band;
      for (int c = first; packs && c < end; c += PANEL_COLUMNS, panel += panel_size) {
        pack_panel<false>(x.from(k, c), deep, std::min(PANEL_COLUMNS, end - c), panel);
      }
      for (int top = 0; top < rows; top += TILE_ROWS) {
        Tile tile{dy.from(k, top), {}, {}, {}, std::min(TILE_ROWS, rows - top), 0, deep, {}};
        for (int c = first, n = 0; c < end; c += PANEL_COLUMNS, n++) {
          tile.panel = packs ? Matrix{(real*)(band + n * panel_size), PANEL_COLUMNS} : x.from(k, c);
          tile.start = start.from_if_any(top, c), tile.out = out.from(top, c);
          tile.columns = std::min(PANEL_COLUMNS, end - c);
          tile.ahead = dy.from(k + n % RUN * (deep / RUN), top + 2 * TILE_ROWS);
          multiply<true>(tile);
        }
      }
    }
  }
}

// Adds term(t, c) over all tokens t to each of the columns from `left` to `right`. Several
// vectors are summed side by side, since each addition has to wait for the one before it.
template <class Term>
INLINE void add_over_tokens(real* totals, int tokens, int left, int right, Term term) {
  constexpr int VECTORS = 4;
  for (; left + VECTORS * LANES <= right; left += VECTORS * LANES) {
    Vec sums[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) sums[v] = load(totals + left + v * LANES);
    for (int t = 0; t < tokens; t++) {
      UNROLL for (int v = 0; v < VECTORS; v++) sums[v] += term(t, left + v * LANES);
    }
    UNROLL for (int v = 0; v < VECTORS; v++) store(totals + left + v * LANES, sums[v]);
  }
  along(right - left, EACH(c, n) {
    Vec sum = load(totals + left + c, n);
    for (int t = 0; t < tokens; t++) sum += term(t, left + c);
    store(totals + left + c, sum, n);
  });
}
#define TERM(token, column) [=](int token, int column) __attribute__((always_inline))
