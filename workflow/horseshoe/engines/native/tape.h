// The structs that tape.py fills in, field for field, and the nodes that hold activations.
#pragma once
#include "dropout.h"
#include "sparse.h"

enum Kind { EMBED, LINEAR, COLUMNS, ROTATE, ATTEND, ADD, NORM, ADD_NORM, LAST, GRU, LSTM };
enum { NO_ACTIVATION, RELU, GELU };
enum { MAIN_STREAM, SOURCE_STREAM, LAST_STREAM };
constexpr int32_t UNLABELLED = -1;
// Passing over a number takes about as long as this many multiplications in a matrix product.
constexpr int ELEMENT_COST = 20;

// One entry of the tape. Each kind of operation uses only some of the fields.
struct Operation {
  int64_t kind, stream, width;
  int64_t x, y, z;       // the indices of the operations whose outputs this one reads, or -1
  int64_t weight, bias;  // offsets in the flat weights, or -1
  int64_t column, activation, causal, heads, uses_table, site, threshold;
  double rate, scale;
};

// Rows of token ids, as in models/examples.py: `values` is [rows, longest].
struct Padded {
  const int32_t *values, *lengths;
  int64_t longest;
};

struct Inputs {
  const Operation* tape;
  int64_t length, threads;
  const real* table;  // the position table, long enough for the longest row
  Padded tokens, source, labels;
  const int32_t* prefixes;  // or null
};

struct Optimiser {
  double beta1, beta2, epsilon, weight_decay, coupled_decay, clip, smoothing;
};

// The arguments of `train`.
struct Training {
  Inputs inputs;
  real* state;  // [3, size]: the weights and Adam's moments
  int64_t size;
  const Optimiser* optimiser;
  const int32_t* batches;  // [steps, rows]
  int64_t steps, rows;
  const uint32_t* keys;   // [steps]
  const double* factors;  // [steps, 3]: the learning rate and Adam's two bias corrections
  double* report;         // [steps, 2]: the loss, and the gradient's norm before clipping
};

// The arguments of `predict`.
struct Prediction {
  Inputs inputs;
  real* weights;
  int64_t rows;
  real* logits;  // [rows, labels.longest, vocabulary]; not written past the end of a row
};

// Sequences laid end to end, without padding. A Span says where one of them lies in `tokens`.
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
  Team* team;
  const Stream* at;
  const real* table;  // or null
  int rows;
  Matrix value, gradient;
  bool has_gradient;
  Dropout dropout;
  Buffer values, gradients, saved;
  SparseLayer sparse;  // only for a linear layer with ReLU
  std::vector<Node*> inputs;
  Node* owner;          // the node whose buffers this one uses: itself, except for COLUMNS
  Node* last_reader;    // the last operation that reads the value in the forward pass
  bool read_backwards;  // whether the backward pass needs the value
  int sort;             // the group in the pool that its buffers come from

  // Returns the gradient that a backward pass should add to, or a null matrix if it is the first to
  // write it.
  Matrix gradient_so_far() {
    return std::exchange(has_gradient, true) ? gradient : Matrix{nullptr, 0};
  }
  Matrix zeroed_gradient() {
    if (!gradient_so_far().data) std::fill(gradient[0], gradient[rows], real(0));
    return gradient;
  }
  // Calls visit(first, stop) on a range of the rows for each thread.
  template <class Visit>
  void split_rows(Visit visit) const {
    team->split(rows, 1, ELEMENT_COST * width, visit);
  }
  uint32_t token_key(int token) const {
    return dropout.token(at->tokens[token].row, uint32_t(at->tokens[token].position));
  }
};
