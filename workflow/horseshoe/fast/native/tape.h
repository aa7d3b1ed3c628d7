// What tape.py hands over, field for field, and the buffers that the operations work in.
#pragma once
#include "dropout.h"

enum Kind { EMBED, LINEAR, ROTATE, ATTEND, ADD_NORM, LAST };
enum { MAIN_STREAM, SOURCE_STREAM, LAST_STREAM };

struct Operation {
  int64_t kind, stream, width;
  int64_t x, y, z;       // earlier operations, whose outputs this one reads
  int64_t weight, bias;  // places in the flat weights, or -1
  int64_t relu, causal, heads, site, threshold;
  double rate;
  const real* table;  // fixed positions, or null
};

struct Padded {
  const int32_t *values, *lengths;
  int64_t longest;
};

struct Examples {
  Padded tokens, source, labels;
};

// Sequences laid end to end, without padding.
struct Stream {
  struct Span {
    int start, length, first_position, row;
  };
  struct Token {
    int number, position, row;
  };
  std::vector<Span> spans;
  std::vector<Token> tokens;

  void add(const Padded& padded, int example, int row, bool last_only) {
    int length = padded.lengths[example], first = last_only ? length - 1 : 0;
    spans.push_back({int(tokens.size()), length - first, first, row});
    for (int position = first; position < length; position++) {
      tokens.push_back({padded.values[example * padded.longest + position], position, row});
    }
  }
};

struct Buffer {
  std::vector<Vec> vectors;

  Vec* reserve(size_t count) {
    if (vectors.size() < count) vectors.resize(count);
    return vectors.data();
  }
  Matrix shape(size_t rows, int width) {
    // Rows a large power of two apart would compete for the same few cache sets.
    int64_t stride = vectors_for(width) + (width % 256 == 0);
    return {(real*)reserve(rows * stride), stride * LANES};
  }
};

// One operation's output, its gradient, and what its backward pass needs.
struct Node : Operation {
  const Stream* at;
  int rows;
  Matrix value, gradient;
  bool has_gradient;
  Dropout dropout;
  Buffer values, gradients, saved;

  // What a product should add to: the gradient so far, or nothing.
  Matrix gradient_so_far() {
    return std::exchange(has_gradient, true) ? gradient : Matrix{nullptr, 0};
  }
  Matrix zeroed_gradient() {
    if (!gradient_so_far().data) std::fill(gradient[0], gradient[rows], real(0));
    return gradient;
  }
  uint32_t token_key(int token) const {
    return dropout.token(at->tokens[token].row, uint32_t(at->tokens[token].position));
  }
};
