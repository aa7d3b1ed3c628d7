// Replays a tape for one seed: forwards for logits, or forwards, backwards and Adam for training.
#include <new>
#include <numeric>

#include "layers.h"
#ifdef __SSE__
#include <xmmintrin.h>
#endif

// A larger batch goes through in parts of about this many tokens, which keeps it in the cache.
constexpr size_t PART_TOKENS = 384;

// Numbers below 1e-38 make x86 processors crawl, and count as zero while this object lives.
struct FlushTinyNumbers {
#ifdef __SSE__
  unsigned before = _mm_getcsr();
  FlushTinyNumbers() { _mm_setcsr(before | 0x8040); }
  ~FlushTinyNumbers() { _mm_setcsr(before); }
#endif
};

class Replay {
 public:
  Replay(const Inputs& inputs, real* weights) : nodes(inputs.length), inputs(inputs), w(weights) {
    for (int64_t i = 0; i < inputs.length; i++) {
      static_cast<Operation&>(nodes[i]) = inputs.tape[i];
      nodes[i].at = &streams[nodes[i].stream];
      nodes[i].table = nodes[i].uses_table ? inputs.table : nullptr;
    }
  }

  Node& logits() { return nodes.back(); }

  // Takes rows of the batch from `row` on, as many as make a part, and returns the next row.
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

  void forward(uint32_t key) {
    for (Node& node : nodes) {
      Node &x = nodes[node.x], &y = nodes[node.y];
      node.rows = node.at->tokens.size();
      node.value = node.kind == COLUMNS ? x.value.from(0, node.column)
                                        : node.values.shape(node.rows, node.width);
      node.dropout = {mix(mix(key) + uint32_t(node.site)), whole(node.threshold),
                      real(1 / (1 - node.rate))};
      switch (node.kind) {
        case EMBED: embed(node, w); break;
        case LINEAR: linear(node, x, w); break;
        case ROTATE: rotate(node, x.value, node.value, 1); break;
        case ATTEND: attend(node, x, y, nodes[node.z], scratch, false); break;
        case ADD: add(node, x, y); break;
        case NORM: norm<false>(node, x, x, w); break;
        case ADD_NORM: norm<true>(node, x, y, w); break;
        case LAST: last(node, x, false); break;
      }
    }
  }

  // Adds this part's gradient to `dw` and returns its loss, both times `share`. The inputs of
  // ROTATE and ATTEND, and the branch of an addition, have no other reader and are overwritten.
  double backward(const int32_t* batch, real smoothing, real share, real* dw) {
    for (Node& node : nodes) {
      node.gradient = node.kind == COLUMNS ? nodes[node.x].gradient.from(0, node.column)
                                           : node.gradients.shape(node.rows, node.width);
      node.has_gradient = false;
    }
    double loss = 0;
    Node& out = logits();
    for (Stream::Span span : out.at->spans) {
      const int32_t* labels = inputs.labels.values + batch[span.row] * inputs.labels.longest;
      for (int i = 0, t = span.start; i < span.length; i++, t++) {
        loss += cross_entropy(out.value[t], out.gradient[t], out.width, labels[i], smoothing, share);
      }
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      Node &x = nodes[node->x], &y = nodes[node->y];
      switch (node->kind) {
        case EMBED: embed_backward(*node, dw); break;
        case LINEAR: linear_backward(*node, x, w, dw); break;
        case ROTATE: rotate(*node, node->gradient, x.gradient, -1); break;
        case ATTEND: attend(*node, x, y, nodes[node->z], scratch, true); break;
        case ADD: add_backward(*node, x, y); break;
        case NORM: norm_backward<false>(*node, x, x, w, dw); break;
        case ADD_NORM: norm_backward<true>(*node, x, y, w, dw); break;
        case LAST: last(*node, x, true); break;
      }
    }
    return loss * share;
  }

 private:
  FlushTinyNumbers flush;
  std::vector<Node> nodes;
  Stream streams[3];
  Buffer scratch;
  const Inputs& inputs;
  real* w;
};

static double norm(const Vec* gradient, int64_t vectors) {
  double total = 0;
  for (int64_t start = 0; start < vectors; start += 64) {
    Vec squares = {};
    for (int64_t i = start; i < std::min(start + 64, vectors); i++) {
      squares += gradient[i] * gradient[i];
    }
    total += sum(squares);
  }
  return std::sqrt(total);
}

// `factors` are the rate and Adam's two bias corrections. Leaves the gradient zeroed.
static void adam(real* __restrict w, real* __restrict dw, real* __restrict mean,
                 real* __restrict square, int64_t size, const Optimiser& optimiser,
                 const double* factors, real clipping) {
  const real keep = 1 - factors[0] * optimiser.weight_decay, rate = factors[0] * factors[1];
  const real fresh1 = 1 - optimiser.beta1, beta2 = optimiser.beta2, fresh2 = 1 - optimiser.beta2;
  const real correction = factors[2], epsilon = optimiser.epsilon;
  for (int64_t i = 0; i < size; i++) {
    real gradient = dw[i] * clipping;
    dw[i] = 0;
    mean[i] += fresh1 * (gradient - mean[i]);
    square[i] = beta2 * square[i] + fresh2 * gradient * gradient;
    w[i] = keep * w[i] - rate * mean[i] / (std::sqrt(square[i]) * correction + epsilon);
  }
}

static int64_t count_labels(const Padded& labels, const int32_t* batch, int64_t rows) {
  int64_t count = 0;
  for (int64_t row = 0; row < rows; row++) {
    const int32_t* values = labels.values + batch[row] * labels.longest;
    for (int i = 0; i < labels.lengths[batch[row]]; i++) count += values[i] != UNLABELLED;
  }
  return count;
}

// Both entry points return 1 when memory runs out.
extern "C" int train(const Training* call) try {
  const auto& [inputs, state, size, optimiser, batches, steps, rows, keys, factors, report] = *call;
  Replay replay(inputs, state);
  std::vector<Vec> gradient((size + LANES - 1) / LANES);
  real* dw = (real*)gradient.data();
  for (int64_t step = 0; step < steps; step++) {
    const int32_t* batch = batches + step * rows;
    // A batch without labels has a loss and a gradient of zero.
    double share = 1.0 / std::max<int64_t>(count_labels(inputs.labels, batch, rows), 1), loss = 0;
    for (int64_t row = 0; row < rows;) {
      row = replay.gather(batch, row, rows);
      replay.forward(keys[step]);
      loss += replay.backward(batch, optimiser->smoothing, share, dw);
    }
    double length = norm(gradient.data(), gradient.size());
    real clipping = std::min(optimiser->clip / (length + 1e-6), 1.0);
    adam(state, dw, state + size, state + 2 * size, size, *optimiser, factors + 3 * step, clipping);
    report[2 * step] = loss;
    report[2 * step + 1] = length;
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

extern "C" int predict(const Prediction* call) try {
  Replay replay(call->inputs, call->weights);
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
