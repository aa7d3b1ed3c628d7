// The operations of graph.py, each with its backward pass, and the loss.
//
// `out` is the operation's own node. `w` is the flat vector of weights, and `dw` is its gradient,
// to which the backward passes add.
#pragma once
#include "attention.h"
#include "product.h"
#include "tape.h"

// How many rows ahead to prefetch. By the backward pass, saved activations have left the L1 and L2
// caches.
constexpr int ROWS_AHEAD = 4;

INLINE void add_to(real* to, Vec value, int count) { store(to, load(to, count) + value, count); }

// Embeds tokens and adds their positions. For this operation, `bias` is the offset of the learned
// positions, if there are any.
inline void embed(Node& out, const real* w) {
  const int width = out.width;
  const real scale = out.scale;
  const real* positions = out.bias >= 0 ? w + out.bias : out.table;
  for (int t = 0; t < out.rows; t++) {
    Stream::Token token = out.at->tokens[t];
    uint32_t key = out.token_key(t);
    along(width, EACH(c, n) {
      Vec x = load(w + out.weight + int64_t(token.number) * width + c, n) * scale;
      if (positions) x += load(positions + token.position * width + c, n);
      store(out.value[t] + c, out.dropout.apply(x, key, c));
    });
  }
}

inline void embed_backward(Node& out, real* dw) {
  const int width = out.width;
  const real scale = out.scale;
  for (int t = 0; t < out.rows; t++) {
    Stream::Token token = out.at->tokens[t];
    uint32_t key = out.token_key(t);
    along(width, EACH(c, n) {
      Vec d = out.dropout.apply(load(out.gradient[t] + c), key, c);
      add_to(dw + out.weight + int64_t(token.number) * width + c, d * scale, n);
      if (out.bias >= 0) add_to(dw + out.bias + token.position * width + c, d, n);
    });
  }
}

// Returns GELU in its tanh form, which equals x * sigmoid(u), and writes its derivative to `slope`.
INLINE Vec gelu(Vec x, Vec& slope) {
  const real linear = 1.5957691216057308, cubic = 0.044715 * 1.5957691216057308;  // sqrt(8 / pi)
  const Vec square = x * x, u = x * (linear + cubic * square);
  const Vec odds = exponential(u < 0 ? u : -u), larger = 1 / (1 + odds), smaller = odds * larger;
  const Vec sigmoid = u < 0 ? smaller : larger;
  slope = sigmoid + x * smaller * larger * (linear + 3 * cubic * square);
  return x * sigmoid;
}

// A linear layer, followed by ReLU and dropout, by GELU, or by nothing. What ReLU leaves is read
// only by the next linear layer, which has no activation.
inline void linear(Node& out, Node& x, real* w, bool training) {
  const Matrix y = out.value, bias{out.bias >= 0 ? w + out.bias : nullptr, 0};
  const Matrix weights{w + out.weight, x.width};
  if (x.sparse.is_listed) return x.sparse.forward(*out.team, weights, bias, y);
  const bool saves = training && out.activation == GELU;
  const Matrix slopes = saves ? out.saved.shape(out.rows, out.width) : Matrix{};
  auto activate = [&, y, slopes](int top, int bottom, int left, int right) {
    const Dropout dropout = out.dropout;
    for (int t = top; out.activation == RELU && t < bottom; t++) {
      uint32_t key = out.token_key(t);
      for (int c = left; c < right; c += LANES) {
        store(y[t] + c, dropout.apply(maximum(Vec{}, load(y[t] + c)), key, c));
      }
    }
    for (int t = top; out.activation == GELU && t < bottom; t++) {
      for (int c = left; c < right; c += LANES) {
        Vec slope;
        store(y[t] + c, gelu(load(y[t] + c), slope));
        if (slopes.data) store(slopes[t] + c, slope);
      }
    }
  };
  apply_weights<true>(*out.team, x.value, weights, bias, y, out.rows, out.width, x.width, activate);
  if (out.activation == RELU) out.sparse.list(*out.team, y, out.rows, out.width, x.width);
}

// With `fresh`, the weight matrix's gradient is overwritten, and not added to.
inline void linear_backward(Node& out, Node& x, real* w, real* dw, bool fresh) {
  const Matrix y = out.value, dy = out.gradient;
  const int rows = out.rows, width = out.width, activation = out.activation;
  const Matrix weights{w + out.weight, x.width}, d_weights{dw + out.weight, x.width};
  const Matrix start = fresh ? Matrix{} : d_weights;
  real* d_bias = out.bias >= 0 ? dw + out.bias : nullptr;
  if (out.sparse.is_listed) {
    return out.sparse.backward_up(*out.team, x.value, weights, d_bias, start, d_weights,
                                  x.gradient_so_far(), x.gradient);
  }
  if (x.sparse.is_listed) {
    if (d_bias) add_over_tokens(d_bias, rows, 0, width, TERM(t, c) { return load(dy[t] + c); });
    return x.sparse.backward_down(*out.team, dy, x.dropout.gain, start, d_weights);
  }
  const Matrix slopes = activation == GELU ? out.saved.shape(rows, width) : y;
  const real gain = out.dropout.gain;
  out.team->split(width, LINE, int64_t(rows) * x.width, [&, dy, slopes](int left, int right) {
    for (int t = 0; activation && t < rows; t++) {
      for (int c = left; c < right; c += LANES) {
        __builtin_prefetch(slopes[t + ROWS_AHEAD] + c);
        const Vec d = load(dy[t] + c), saved = load(slopes[t] + c);
        // After ReLU and dropout, the output is positive exactly where they let the input through.
        store(dy[t] + c, activation == GELU ? d * saved : saved > 0 ? d * gain : Vec{});
      }
    }
    if (d_bias) add_over_tokens(d_bias, rows, left, right, TERM(t, c) { return load(dy[t] + c); });
    weight_gradient(dy.from(0, left), x.value, start.from_if_any(left, 0), d_weights.from(left),
                    right - left, x.width, rows);
  });
  apply_weights<false>(*out.team, dy, weights, x.gradient_so_far(), x.gradient, rows, x.width,
                       width, [](int, int, int, int) {});
}

// Rotary positions: rotates each pair of channels by its position's angle. Direction -1 is the
// backward pass.
inline void rotate(const Node& out, Matrix from, Matrix to, real direction) {
  const int head_width = out.width / out.heads;
  for (int t = 0; t < out.rows; t++) {
    const real* waves = out.table + out.at->tokens[t].position * head_width;
    for (int head = 0; head < out.width; head += head_width) {
      for (int c = 0; c < head_width; c += 2) {
        real sin = direction * waves[c], cos = waves[c + 1];
        real even = from[t][head + c], odd = from[t][head + c + 1];
        to[t][head + c] = even * cos - odd * sin;
        to[t][head + c + 1] = even * sin + odd * cos;
      }
    }
  }
}

// Returns the arguments of attention for one sequence of the batch.
inline Attention attention(const Lanes& lanes, const Node& out, size_t sequence) {
  const Node &query = *out.inputs[0], &key = *out.inputs[1], &value = *out.inputs[2];
  const Stream::Span asks = out.at->spans[sequence], keys = key.at->spans[sequence];
  return {lanes, query.value.from(asks.start), key.value.from(keys.start),
          value.value.from(keys.start), asks.length, keys.length, asks.first_position, asks.row,
          asks.prefix, int(out.heads), bool(out.causal), out.table, out.dropout};
}

// Returns where each sequence's saved attention weights start, and after those their total size.
inline std::vector<size_t> saved_starts(const Lanes& lanes, const Node& out) {
  std::vector<size_t> starts(out.at->spans.size() + 1);
  for (size_t s = 1; s < starts.size(); s++) {
    starts[s] = starts[s - 1] + attention(lanes, out, s - 1).saved_size();
  }
  return starts;
}

inline void attend(Node& out, bool training) {
  const Lanes lanes(out.heads, out.width / out.heads);
  const std::vector<size_t> starts = saved_starts(lanes, out);
  Vec* saved = training ? out.saved.reserve(starts.back()) : nullptr;
  out.team->each(out.at->spans.size(), [&](int s) {
    const Attention one = attention(lanes, out, s);
    one.forward(out.value.from(out.at->spans[s].start), saved ? saved + starts[s] : nullptr,
                scratch().reserve(one.scratch_size()));
  });
}

inline void attend_backward(Node& out, Node& query, Node& key, Node& value) {
  const Lanes lanes(out.heads, out.width / out.heads);
  const std::vector<size_t> starts = saved_starts(lanes, out);
  Vec* saved = out.saved.reserve(0);
  out.team->each(out.at->spans.size(), [&](int s) {
    const Attention one = attention(lanes, out, s);
    const int asks = out.at->spans[s].start, keys = key.at->spans[s].start;
    one.backward(out.gradient.from(asks), query.gradient.from(asks), key.gradient.from(keys),
                 value.gradient.from(keys), saved + starts[s],
                 scratch().reserve(one.scratch_size()));
  });
}

// A residual connection: x plus the sublayer's output `branch`, after dropout on that output.
inline void add(Node& out, Node& x, Node& branch) {
  out.split_rows([&](int first, int stop) {
    const Matrix a = x.value, b = branch.value, y = out.value;
    const Dropout dropout = out.dropout;
    for (int t = first, width = out.width; t < stop; t++) {
      uint32_t key = out.token_key(t);
      for (int c = 0; c < width; c += LANES) {
        Vec kept = dropout.apply(load(b[t] + c), key, c);
        store(y[t] + c, load(a[t] + c) + kept);
      }
    }
  });
}

inline void add_backward(Node& out, Node& x, Node& branch) {
  const Matrix before = x.gradient_so_far();
  out.split_rows([&, before](int first, int stop) {
    const Matrix dy = out.gradient, dx = x.gradient, d_branch = branch.gradient;
    const Dropout dropout = out.dropout;
    for (int t = first, width = out.width; t < stop; t++) {
      uint32_t key = out.token_key(t);
      for (int c = 0; c < width; c += LANES) {
        Vec d = load(dy[t] + c);
        store(dx[t] + c, before.data ? d + load(before[t] + c) : d);
        store(d_branch[t] + c, dropout.apply(d, key, c));
      }
    }
  });
}

// The layer norm of x or, with ADDS, of the residual sum that `add` computes. For the backward pass
// `normal` gets each token's normalised vector, followed by the reciprocal of its standard
// deviation. Each of the three loops covers all tokens, so that the CPU need not wait for one
// token's sum before it starts on the next.
template <bool ADDS>
void norm_rows(const Node& out, Matrix a, Matrix b, Matrix normal, const real* w, int first,
               int stop) {
  const int width = out.width, end = vectors_for(width) * LANES;
  const Matrix y = out.value;
  const real *gain = w + out.weight, *bias = w + out.bias, share = real(1) / width;
  const Dropout dropout = out.dropout;
  for (int t = first; t < stop; t++) {
    uint32_t key = out.token_key(t);
    Vec total = {};
    along(width, EACH(c, n) {
      Vec z = load(a[t] + c, n);
      if (ADDS) z += dropout.apply(load(b[t] + c, n), key, c);
      store(normal[t] + c, z);
      total += z;
    });
    normal[t][end] = sum(total) * share;
  }
  for (int t = first; t < stop; t++) {
    Vec squares = {}, mean = splat(normal[t][end]);
    along(width, EACH(c, n) {
      Vec centred = load(normal[t] + c) - mean;
      if (n < LANES) centred = lane_numbers<Ints>() < n ? centred : Vec{};
      store(normal[t] + c, centred);
      squares += centred * centred;
      __builtin_prefetch(y[t] + c, 1);
    });
    normal[t][end] = 1 / std::sqrt(sum(squares) * share + real(1e-5));
  }
  for (int t = first; t < stop; t++) {
    real spread = normal[t][end];
    along(width, EACH(c, n) {
      Vec z = load(normal[t] + c) * spread;
      store(normal[t] + c, z);
      store(y[t] + c, z * load(gain + c, n) + load(bias + c, n));
    });
  }
}

template <bool ADDS>
void norm(Node& out, Node& x, Node& branch, Buffer& saved, const real* w) {
  const Matrix normal = saved.shape(out.rows, vectors_for(out.width) * LANES + 1);
  out.split_rows([&](int first, int stop) {
    norm_rows<ADDS>(out, x.value, branch.value, normal, w, first, stop);
  });
}

template <bool ADDS>
void norm_backward(Node& out, Node& x, Node& branch, const real* w, real* dw) {
  const int width = out.width, rows = out.rows, end = vectors_for(width) * LANES;
  const Matrix normal = out.saved.shape(rows, end + 1), dy = out.gradient;
  const Matrix before = x.gradient_so_far(), dx = x.gradient, d_branch = branch.gradient;
  real *d_gain = dw + out.weight, *d_bias = dw + out.bias;
  out.team->split(width, LINE, ELEMENT_COST * rows, [=](int left, int right) {
    add_over_tokens(d_bias, rows, left, right, TERM(t, c) { return load(dy[t] + c); });
    add_over_tokens(d_gain, rows, left, right, TERM(t, c) {
      __builtin_prefetch(normal[t + 2 * ROWS_AHEAD] + c);
      return load(dy[t] + c) * load(normal[t] + c);
    });
  });
  out.split_rows([=, &out](int first, int stop) {
    const real *gain = w + out.weight, share = real(1) / width;
    const Dropout dropout = out.dropout;
    for (int t = first; t < stop; t++) {
      Vec total = {}, along_normal = {};
      along(width, EACH(c, n) {
        Vec d = load(dy[t] + c, n) * load(gain + c, n);
        store(dy[t] + c, d);
        total += d;
        along_normal += d * load(normal[t] + c);
      });
      real mean = sum(total) * share, slope = sum(along_normal) * share, spread = normal[t][end];
      uint32_t key = out.token_key(t);
      for (int c = 0; c < width; c += LANES) {
        Vec d = (load(dy[t] + c) - mean - load(normal[t] + c) * slope) * spread;
        store(dx[t] + c, before.data ? d + load(before[t] + c) : d);
        if (ADDS) store(d_branch[t] + c, dropout.apply(d, key, c));
      }
    }
  });
}

// Copies each sequence's last token or, with `backward`, passes its gradient back.
inline void last(Node& out, Node& x, bool backward) {
  for (int s = 0; s < out.rows; s++) {
    int t = x.at->spans[s].start + x.at->spans[s].length - 1;
    along(out.width, EACH(c, n) {
      if (backward) add_to(x.zeroed_gradient()[t] + c, load(out.gradient[s] + c), n);
      else store(out.value[s] + c, load(x.value[t] + c));
    });
  }
}

// Returns one token's cross-entropy with label smoothing, and writes its gradient, multiplied by
// `share`, to `d_logits`.
inline double cross_entropy(const real* logits, real* d_logits, int size, int label,
                            real smoothing, real share) {
  if (label == UNLABELLED) {
    std::fill_n(d_logits, vectors_for(size) * LANES, real(0));
    return 0;
  }
  Vec highest_of_lane = splat(logits[0]);
  along(size, EACH(c, n) {
    Vec some = lane_numbers<Ints>() < n ? load(logits + c) : highest_of_lane;
    highest_of_lane = maximum(some, highest_of_lane);
  });
  real highest = highest_of_lane[0];
  for (int lane = 1; lane < LANES; lane++) highest = std::max(highest, highest_of_lane[lane]);
  Vec totals = {}, logit_totals = {};
  for (int c = 0; c < size; c += LANES) {
    Ints inside = lane_numbers<Ints>() < size - c;
    Vec lowered = load(logits + c) - highest, odds = inside ? exponential(lowered) : Vec{};
    store(d_logits + c, odds);
    totals += odds;
    logit_totals += inside ? lowered : Vec{};
  }
  real total = sum(totals), floor = smoothing / size, each = 1 / total;
  for (int c = 0; c < size; c += LANES) {
    store(d_logits + c, (load(d_logits + c) * each - floor) * share);
  }
  d_logits[label] -= (1 - smoothing) * share;
  return std::log(total) - (1 - smoothing) * (logits[label] - highest) - floor * sum(logit_totals);
}
