// What tape.py hands over, field for field, and the buffers that the operations work in.
#pragma once
#include "dropout.h"
#include "memory.h"

enum Kind { EMBED, LINEAR, COLUMNS, ROTATE, ATTEND, ADD, NORM, ADD_NORM, LAST };
enum { MAIN_STREAM, SOURCE_STREAM, LAST_STREAM };
constexpr int32_t UNLABELLED = -1;

struct Operation {
  int64_t kind, stream, width;
  int64_t x, y, z;       // earlier operations, whose outputs this one reads, or -1
  int64_t weight, bias;  // places in the flat weights, or -1
  int64_t column, relu, causal, heads, uses_table, site, threshold;
  double rate;
};

struct Padded {
  const int32_t *values, *lengths;
  int64_t longest;
};

struct Inputs {
  const Operation* tape;
  int64_t length;
  const real* table;  // fixed positions, enough for the longest row
  Padded tokens, source, labels;
  const int32_t* prefixes;  // or null
};

struct Optimiser {
  double beta1, beta2, epsilon, weight_decay, clip, smoothing;
};

struct Training {
  Inputs inputs;
  real* state;  // [3, size]: the weights and Adam's moments
  int64_t size;
  const Optimiser* optimiser;
  const int32_t* batches;  // [steps, rows]
  int64_t steps, rows;
  const uint32_t* keys;   // [steps]
  const double* factors;  // [steps, 3]: the rate and Adam's two bias corrections
  double* report;         // [steps, 2]: the loss, and the gradient's norm before clipping
};

struct Prediction {
  Inputs inputs;
  real* weights;
  int64_t rows;
  real* logits;  // [rows, the labels' longest, vocabulary], left alone past each row's end
};

// Sequences laid end to end, without padding.
struct Stream {
  struct Span {
    int start, length, first_position, row, prefix;
  };
  struct Token {
    int number, position, row;
  };
  std::vector<Span> spans;
  std::vector<Token> tokens;

  void add(const Padded& padded, int example, int row, int prefix, bool last_only) {
    int length = padded.lengths[example], first = last_only ? length - 1 : 0;
    spans.push_back({int(tokens.size()), length - first, first, row, prefix});
    for (int position = first; position < length; position++) {
      tokens.push_back({padded.values[example * padded.longest + position], position, row});
    }
  }
};

// One operation's output, its gradient, and what its backward pass needs.
struct Node : Operation {
  const Stream* at;
  const real* table;  // or null
  int rows;
  Matrix value, gradient;
  bool has_gradient;
  Dropout dropout;
  Buffer values, gradients, saved;
  std::vector<Node*> inputs;
  Node* owner;      // the node itself, or the one that it is some columns of
  Node* last_reader;
  bool read_backwards;  // whether a backward pass needs the value
  int sort;             // of its buffers, in the pool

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
