// The entry points of the C++ kernels. They replay, for one seed, the operations that tape.py
// recorded: `predict` runs them forwards, and `train` runs forwards, backwards and Adam.
//
//   tape.h       the structs that Python passes in, and the node that holds an operation's output
//   layers.h     each operation and its backward pass, built on product.h, sparse.h, dropout.h,
//                and attention.h with its lanes.h
//   recurrent.h  the GRU and the LSTM
//   adam.h       gradient clipping and the optimiser
//   team.h       the threads that share the work
//   memory.h     buffers for activations
//   vector.h     portable SIMD vectors
#include <numeric>

#include "adam.h"
#include "layers.h"
#include "recurrent.h"

// A larger batch is processed in parts of about this many tokens, so that its activations stay in
// the CPU cache. The parts' gradients are summed.
constexpr size_t PART_TOKENS = 384;

using Range = std::pair<int64_t, int64_t>;  // a start and a count

// The flat gradient of one step, with the step's loss and the gradient's squared norm.
struct Gradient {
  real* values;
  double loss = 0, squares = 0;
};

// Runs a tape's forward and backward passes, and owns the activations.
class Replay {
 public:
  Replay(const Inputs& inputs, real* weights, bool training)
      : team(inputs.threads), nodes(inputs.length), inputs(inputs), w(weights), training(training) {
    std::vector<std::pair<int64_t, int64_t>> sorts;
    for (int64_t i = 0; i < inputs.length; i++) {
      Node& node = nodes[i];
      static_cast<Operation&>(node) = inputs.tape[i];
      node.team = &team;
      node.at = &streams[node.stream];
      node.table = node.uses_table ? inputs.table : nullptr;
      node.owner = node.kind == COLUMNS ? &nodes[node.x] : &node;
      node.read_backwards = node.activation == RELU;
      std::pair sort{node.stream, node.width};
      node.sort = std::find(sorts.begin(), sorts.end(), sort) - sorts.begin();
      if (node.sort == int(sorts.size())) sorts.push_back(sort);
      for (int64_t number : {node.x, node.y, node.z}) {
        if (number < 0) continue;
        node.inputs.push_back(&nodes[number]);
        nodes[number].owner->last_reader = &node;
        nodes[number].owner->read_backwards |= node.kind == LINEAR || node.kind == ATTEND;
      }
    }
  }

  Team team;

  Node& logits() { return nodes.back(); }

  // Loads the next part of the batch, starting at `row`. Returns the first row that it left out.
  int64_t gather(const int32_t* batch, int64_t row, int64_t rows) {
    for (Stream& stream : streams) stream.spans.clear(), stream.tokens.clear();
    for (; row < rows && streams[MAIN_STREAM].tokens.size() < PART_TOKENS; row++) {
      int example = batch[row], prefix = inputs.prefixes ? inputs.prefixes[example] : 0;
      streams[MAIN_STREAM].add(inputs.tokens, example, row, prefix, false);
      streams[LAST_STREAM].add(inputs.tokens, example, row, prefix, true);
      if (inputs.source.values) streams[SOURCE_STREAM].add(inputs.source, example, row, 0, false);
    }
    return row;
  }

  // Runs the forward pass on the loaded part. `key` is the step's dropout key. A buffer returns to
  // the pool as soon as nothing needs it.
  void forward(uint32_t key) {
    for (Node& node : nodes) {
      node.rows = node.at->tokens.size();
      node.dropout = {mix(mix(key) + uint32_t(node.site)), whole(node.threshold),
                      real(1 / (1 - node.rate))};
      Node &x = input(node, 0), &y = input(node, 1);
      if (node.kind == COLUMNS) {
        node.value = x.value.from(0, node.column);
        continue;
      }
      if (!node.values) node.values = pool.take(node.sort);
      node.value = node.values.shape(node.rows, node.width);
      Buffer& saved = training ? node.saved : unsaved;
      switch (node.kind) {
        case EMBED: embed(node, w); break;
        case LINEAR: linear(node, x, w, training); break;
        case ROTATE: rotate(node, x.value, node.value, 1); break;
        case ATTEND: attend(node, training); break;
        case ADD: add(node, x, y); break;
        case NORM: norm<false>(node, x, x, saved, w); break;
        case ADD_NORM: norm<true>(node, x, y, saved, w); break;
        case LAST: last(node, x, false); break;
        case GRU: Recurrence<Gru>(node, saved).forward(x.value, w); break;
        case LSTM: Recurrence<Lstm>(node, saved).forward(x.value, w); break;
      }
      for (Node* input : node.inputs) {
        Node& owner = *input->owner;
        const bool kept = training && owner.read_backwards && !owner.sparse.is_listed;
        const bool needed = owner.last_reader != &node || kept;
        if (!needed && owner.values) pool.give(owner.sort, owner.values);
      }
    }
  }

  // Adds the loaded part's loss and gradient to `gradient`, both multiplied by `share`. The inputs
  // of ROTATE, ATTEND, GRU and LSTM, and the branch of an addition, are read by no other operation,
  // so their gradients are overwritten and not accumulated.
  void backward(const int32_t* batch, real smoothing, real share, bool first_part, bool last_part,
                Gradient& gradient) {
    real* dw = gradient.values;
    double loss = 0;
    Node& out = logits();
    prepare_gradient(out);
    for (Stream::Span span : out.at->spans) {
      const int32_t* labels = inputs.labels.values + batch[span.row] * inputs.labels.longest;
      for (int i = 0, t = span.start; i < span.length; i++, t++) {
        real *logits = out.value[t], *d_logits = out.gradient[t];
        loss += cross_entropy(logits, d_logits, out.width, labels[i], smoothing, share);
      }
    }
    for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
      Node &node = *at, &x = input(node, 0), &y = input(node, 1);
      if (node.kind == COLUMNS) continue;
      for (Node* input : node.inputs) prepare_gradient(*input);
      switch (node.kind) {
        case EMBED: embed_backward(node, dw); break;
        case LINEAR:
          linear_backward(node, x, w, dw, first_part && owns_matrix(node));
          if (last_part && owns_matrix(node)) {  // sum it while it is still in the CPU cache
            gradient.squares += sum_of_squares(team, dw + node.weight, node.width * x.width);
          }
          break;
        case ROTATE: rotate(node, node.gradient, x.gradient, -1); break;
        case ATTEND: attend_backward(node, x, y, input(node, 2)); break;
        case ADD: add_backward(node, x, y); break;
        case NORM: norm_backward<false>(node, x, x, w, dw); break;
        case ADD_NORM: norm_backward<true>(node, x, y, w, dw); break;
        case LAST: last(node, x, true); break;
        case GRU: Recurrence<Gru>(node, node.saved).backward(x.gradient, w, dw); break;
        case LSTM: Recurrence<Lstm>(node, node.saved).backward(x.gradient, w, dw); break;
      }
      pool.give(node.sort, node.gradients);
    }
    gradient.loss += loss * share;
  }

  // Returns the ranges of the flat weights that lie outside every matrix of `owns_matrix`. Their
  // gradients are accumulated, so they must be zeroed before each step.
  std::vector<Range> shared_ranges(int64_t size) const {
    std::vector<Range> owned{{size, 0}}, shared;
    for (const Node& node : nodes) {
      if (owns_matrix(node)) owned.push_back({node.weight, node.width * node.inputs[0]->width});
    }
    std::sort(owned.begin(), owned.end());
    int64_t end = 0;
    for (auto [start, count] : owned) {
      if (start > end) shared.push_back({end, start - end});
      end = start + count;
    }
    return shared;
  }

 private:
  // Returns whether this operation is the only one that uses its weight matrix. That gradient needs
  // no zeroing, and is complete once the operation's backward pass has run. It holds for every
  // linear layer but the last, whose matrix may also be the embedding.
  bool owns_matrix(const Node& node) const { return node.kind == LINEAR && &node != &nodes.back(); }

  // Returns an input of the node, or the node itself as a placeholder if it has no such input.
  static Node& input(Node& node, size_t number) {
    return number < node.inputs.size() ? *node.inputs[number] : node;
  }

  // Gives the node a buffer for its gradient, unless it has one.
  void prepare_gradient(Node& node) {
    Node& owner = *node.owner;
    if (!owner.gradients) {
      owner.gradients = pool.take(owner.sort);
      owner.gradient = owner.gradients.shape(owner.rows, owner.width);
      owner.has_gradient = false;
    }
    node.gradient = owner.gradient.from(0, node.column);
  }

  FlushTinyNumbers flush;
  std::vector<Node> nodes;
  Stream streams[3];
  Pool pool;
  Buffer unsaved;  // takes the place of `saved` in inference
  const Inputs& inputs;
  real* w;
  bool training;
};

static int64_t count_labels(const Padded& labels, const int32_t* batch, int64_t rows) {
  int64_t count = 0;
  for (int64_t row = 0; row < rows; row++) {
    const int32_t* values = labels.values + batch[row] * labels.longest;
    for (int i = 0; i < labels.lengths[batch[row]]; i++) count += values[i] != UNLABELLED;
  }
  return count;
}

// Both entry points return 0, or 1 if memory runs out.
extern "C" int train(const Training* call) try {
  const auto& [inputs, state, size, optimiser, batches, steps, rows, keys, factors, report] = *call;
  Replay replay(inputs, state, true);
  // Reused: new pages would add a tenth to a large model's step.
  static thread_local Buffer buffer;
  const std::vector<Range> shared = replay.shared_ranges(size);
  for (int64_t step = 0; step < steps; step++) {
    const int32_t* batch = batches + step * rows;
    Gradient gradient{(real*)buffer.reserve(size / LANES + 1)};
    for (auto [start, count] : shared) std::fill_n(gradient.values + start, count, real(0));
    // A batch without labels has a loss and a gradient of zero.
    double share = 1.0 / std::max<int64_t>(count_labels(inputs.labels, batch, rows), 1);
    for (int64_t row = 0, next; row < rows; row = next) {
      next = replay.gather(batch, row, rows);
      replay.forward(keys[step]);
      replay.backward(batch, optimiser->smoothing, share, row == 0, next == rows, gradient);
    }
    for (auto [start, count] : shared) {
      gradient.squares += sum_of_squares(replay.team, gradient.values + start, count);
    }
    double norm = std::sqrt(gradient.squares);
    adam(replay.team, state, gradient.values, size, norm, *optimiser, factors + 3 * step);
    report[2 * step] = gradient.loss;
    report[2 * step + 1] = norm;
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

extern "C" int predict(const Prediction* call) try {
  Replay replay(call->inputs, call->weights, false);
  std::vector<int32_t> batch(call->rows);
  std::iota(batch.begin(), batch.end(), 0);
  for (int64_t row = 0; row < call->rows;) {
    row = replay.gather(batch.data(), row, call->rows);
    replay.forward(0);
    Node& logits = replay.logits();
    for (Stream::Span span : logits.at->spans) {
      real* to = call->logits + span.row * call->inputs.labels.longest * logits.width;
      for (int i = 0; i < span.length; i++) {
        std::copy_n(logits.value[span.start + i], logits.width, to + i * logits.width);
      }
    }
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}
