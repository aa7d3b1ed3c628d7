// Matrix products for a few hundred rows, where a BLAS call spends its time on packing both sides.
#pragma once
#include "vector.h"

constexpr int TILE_ROWS = 6;
constexpr int TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2;  // the tile's sums fill the registers
constexpr int PANEL_COLUMNS = TILE_VECTORS * LANES;
constexpr int PANEL_DEPTH = 256;

struct Factor {
  const real* data;
  int64_t row_stride, column_stride;  // one of them is 1
};
INLINE Factor plain(Matrix matrix) { return {matrix.data, matrix.stride, 1}; }
INLINE Factor transposed(Matrix matrix) { return {matrix.data, 1, matrix.stride}; }

template <int VECTORS>
void multiply_panel(Factor left, const Vec* panel, Matrix start, Matrix out, int rows, int columns,
                    int depth) {
  for (int top = 0; top < rows; top += TILE_ROWS) {
    // The last tile repeats the last row, and stores it once.
    const real* row[TILE_ROWS];
    Vec sums[TILE_ROWS][VECTORS] = {};
#pragma GCC unroll 6
    for (int r = 0; r < TILE_ROWS; r++) {
      int number = std::min(top + r, rows - 1);
      row[r] = left.data + number * left.row_stride;
#pragma GCC unroll 4
      for (int v = 0; v < VECTORS; v++) __builtin_prefetch(out[number] + v * LANES, 1);
    }
    const Vec* right = panel;
    for (int64_t k = 0, at = 0; k < depth; k++, at += left.column_stride, right += TILE_VECTORS) {
#pragma GCC unroll 6
      for (int r = 0; r < TILE_ROWS; r++) {
        real factor = row[r][at];
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) sums[r][v] += factor * right[v];
      }
    }
    if (columns == VECTORS * LANES && top + TILE_ROWS <= rows) {
#pragma GCC unroll 6
      for (int r = 0; r < TILE_ROWS; r++) {
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) {
          Vec before = start.data ? load(start[top + r] + v * LANES) : Vec{};
          store(out[top + r] + v * LANES, before + sums[r][v]);
        }
      }
      continue;
    }
    Vec edge[TILE_ROWS][VECTORS];
#pragma GCC unroll 24
    for (int i = 0; i < TILE_ROWS * VECTORS; i++) {
      edge[i / VECTORS][i % VECTORS] = sums[i / VECTORS][i % VECTORS];
    }
    for (int r = 0; r < std::min(TILE_ROWS, rows - top); r++) {
      along(columns, EACH(c, count) {
        Vec before = start.data ? load(start[top + r] + c, count) : Vec{};
        store(out[top + r] + c, before + edge[r][c / LANES], count);
      });
    }
  }
}

// Copies [depth, columns] of the right factor into consecutive vectors.
inline void pack_panel(Factor right, int depth, int columns, Vec* panel) {
  Matrix packed{(real*)panel, PANEL_COLUMNS};
  if (right.column_stride == 1) {
    Matrix rows{const_cast<real*>(right.data), right.row_stride};
    for (int k = 0; k < depth; k++) {
      along(columns, EACH(c, count) { store(packed[k] + c, load(rows[k] + c, count)); });
    }
    return;
  }
  Matrix flipped{const_cast<real*>(right.data), right.column_stride};
  for (int c = 0; c < columns; c += LANES) {
    for (int k = 0; k < depth; k += LANES) {
      int height = std::min(LANES, columns - c), width = std::min(LANES, depth - k);
      transpose_block(flipped.from(c, k), height, width, packed.from(k, c), width, LANES);
    }
  }
}

// out[rows, columns] = start + left[rows, depth] right[depth, columns]. `start` may be `out`
// itself, a bias (stride 0) or null.
inline void multiply(Factor left, Factor right, Matrix start, Matrix out, int rows, int columns,
                     int depth) {
  Vec panel[PANEL_DEPTH * TILE_VECTORS];
  for (int k = 0; k < depth; k += PANEL_DEPTH, start = out) {
    int deep = std::min(PANEL_DEPTH, depth - k);
    Factor strip{left.data + k * left.column_stride, left.row_stride, left.column_stride};
    for (int c = 0; c < columns; c += PANEL_COLUMNS) {
      int wide = std::min(PANEL_COLUMNS, columns - c);
      const real* corner = right.data + k * right.row_stride + c * right.column_stride;
      pack_panel({corner, right.row_stride, right.column_stride}, deep, wide, panel);
      auto kernel = wide <= LANES       ? multiply_panel<1>
                    : wide <= 2 * LANES ? multiply_panel<2>
                                        : multiply_panel<TILE_VECTORS>;
      kernel(strip, panel, start.data ? start.from(0, c) : start, out.from(0, c), rows, wide, deep);
    }
  }
}
