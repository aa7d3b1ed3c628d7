// The recurrent half of a GRU or LSTM layer, forwards and backwards, with the gates of `nn.GRU` and
// `nn.LSTM`. The input's share of the gates comes from an ordinary linear layer before it.
#pragma once
#include <numeric>

#include "product.h"
#include "tape.h"

INLINE Vec sigmoid(Vec x) {
  const Vec odds = exponential(x < 0 ? x : -x), larger = 1 / (1 + odds);
  return x < 0 ? odds * larger : larger;
}

INLINE Vec tanh(Vec x) { return 2 * sigmoid(2 * x) - 1; }

// One vector of a token's channels. A row of gates holds each gate's `width` channels in turn.
struct Channels {
  int first, count, width;
  INLINE Vec get(const real* row, int gate = 0) const {
    return load(row + gate * width + first, count);
  }
  INLINE void set(real* row, int gate, Vec value) const {
    store(row + gate * width + first, value, count);
  }
};

// A cell computes one token. `input` is the input's share of the gates. `kept` starts with the last
// hidden state's share, and is overwritten with what the backward pass needs, which in turn leaves
// the gradient of that share there. A state is the hidden vector, and then an LSTM's cell vector.
struct Gru {
  static constexpr int GATES = 3, KEPT = 4, STATES = 1;
  enum { RESET, UPDATE, FRESH, RECURRENT_FRESH };

  static INLINE void forward(Channels at, const real* input, real* kept, const real* before,
                             real* after) {
    const Vec reset = sigmoid(at.get(input, RESET) + at.get(kept, RESET));
    const Vec update = sigmoid(at.get(input, UPDATE) + at.get(kept, UPDATE));
    const Vec recurrent = at.get(kept, FRESH);
    const Vec fresh = tanh(at.get(input, FRESH) + reset * recurrent);
    at.set(kept, RESET, reset), at.set(kept, UPDATE, update), at.set(kept, FRESH, fresh);
    at.set(kept, RECURRENT_FRESH, recurrent);
    at.set(after, 0, fresh + update * (at.get(before) - fresh));
  }

  // `d_hidden` is the gradient of the new hidden vector. `d_state` gets that of the state before,
  // apart from what passes through the recurrent weights.
  static INLINE void backward(Channels at, Vec d_hidden, real* d_input, real* kept,
                              const real* before, real* d_state) {
    const Vec reset = at.get(kept, RESET), update = at.get(kept, UPDATE);
    const Vec fresh = at.get(kept, FRESH);
    const Vec d_fresh = d_hidden * (1 - update) * (1 - fresh * fresh);
    const Vec d_update = d_hidden * (at.get(before) - fresh) * update * (1 - update);
    const Vec d_reset = d_fresh * at.get(kept, RECURRENT_FRESH) * reset * (1 - reset);
    for (real* row : {d_input, kept}) at.set(row, RESET, d_reset), at.set(row, UPDATE, d_update);
    at.set(d_input, FRESH, d_fresh), at.set(kept, FRESH, d_fresh * reset);
    at.set(d_state, 0, d_hidden * update);
  }
};

struct Lstm {
  static constexpr int GATES = 4, KEPT = 5, STATES = 2;
  enum { INPUT, FORGET, FRESH, OUTPUT, SQUASHED_CELL };

  static INLINE void forward(Channels at, const real* input, real* kept, const real* before,
                             real* after) {
    Vec gates[GATES];
    UNROLL for (int gate = 0; gate < GATES; gate++) {
      const Vec total = at.get(input, gate) + at.get(kept, gate);
      at.set(kept, gate, gates[gate] = gate == FRESH ? tanh(total) : sigmoid(total));
    }
    const Vec cell = gates[FORGET] * at.get(before, 1) + gates[INPUT] * gates[FRESH];
    const Vec squashed = tanh(cell);
    at.set(kept, SQUASHED_CELL, squashed);
    at.set(after, 0, gates[OUTPUT] * squashed), at.set(after, 1, cell);
  }

  static INLINE void backward(Channels at, Vec d_hidden, real* d_input, real* kept,
                              const real* before, real* d_state) {
    const Vec input = at.get(kept, INPUT), forget = at.get(kept, FORGET);
    const Vec fresh = at.get(kept, FRESH), output = at.get(kept, OUTPUT);
    const Vec squashed = at.get(kept, SQUASHED_CELL);
    const Vec d_cell = at.get(d_state, 1) + d_hidden * output * (1 - squashed * squashed);
    const Vec d_gates[GATES] = {
        d_cell * fresh * input * (1 - input), d_cell * at.get(before, 1) * forget * (1 - forget),
        d_cell * input * (1 - fresh * fresh), d_hidden * squashed * output * (1 - output)};
    UNROLL for (int gate = 0; gate < GATES; gate++) {
      at.set(d_input, gate, d_gates[gate]), at.set(kept, gate, d_gates[gate]);
    }
    at.set(d_state, 0, Vec{}), at.set(d_state, 1, d_cell * forget);
  }
};

// A layer's pass over the loaded sequences, one position at a time. Its own matrices are sorted by
// position and then by falling length, so the sequences that reach a position are adjacent rows.
template <class Cell>
class Recurrence {
 public:
  // The backward pass must be given the same `saved` as the forward pass.
  Recurrence(Node& out, Buffer& saved) : out(out), width(out.width), spans(out.at->spans) {
    auto is_longer = [](Stream::Span a, Stream::Span b) { return a.length > b.length; };
    std::stable_sort(spans.begin(), spans.end(), is_longer);
    starts.assign(spans[0].length + 2, 0);
    for (Stream::Span span : spans) {
      for (int position = 0; position < span.length; position++) starts[position + 1]++;
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const Matrix all = saved.shape(out.rows + spans.size(), (Cell::KEPT + Cell::STATES) * width);
    kept = all, before = all.from(0, Cell::KEPT * width), spare = all.from(out.rows);
  }

  void forward(Matrix input, real* w) const {
    const Panels weights = Panels::of<true>({w + out.weight, width}, Cell::GATES * width, width);
    for (int s = 0; s < reaching(0); s++) std::fill_n(before[s], Cell::STATES * width, real(0));
    for (int position = 0; reaching(position); position++) {
      const int top = starts[position], count = reaching(position);
      weights.apply(*out.team, before.from(top), {w + out.bias, 0}, kept.from(top), count);
      for (int s = 0; s < count; s++) {
        const int t = spans[s].start + position;
        real* after = s < reaching(position + 1) ? before[top + count + s] : spare[0];
        const uint32_t key = out.token_key(t);
        along(width, EACH(c, n) {
          Cell::forward({c, n, width}, input[t], kept[top + s], before[top + s], after);
          store(out.value[t] + c, out.dropout.apply(load(after + c, n), key, c));
        });
      }
    }
  }

  // Overwrites `d_input`, and adds to the gradients of the recurrent weights and their bias.
  void backward(Matrix d_input, real* w, real* dw) const {
    const int gates = Cell::GATES * width;
    const Panels weights = Panels::of<false>({w + out.weight, width}, width, gates);
    const Matrix d_states = spare;
    std::fill(d_states[0], d_states[reaching(0)], real(0));
    for (int position = spans[0].length - 1; position >= 0; position--) {
      const int top = starts[position], count = reaching(position);
      for (int s = 0; s < count; s++) {
        const int t = spans[s].start + position;
        const uint32_t key = out.token_key(t);
        along(width, EACH(c, n) {
          const Vec from_above = out.dropout.apply(load(out.gradient[t] + c, n), key, c);
          Cell::backward({c, n, width}, from_above + load(d_states[s] + c, n), d_input[t],
                         kept[top + s], before[top + s], d_states[s]);
        });
      }
      if (position) weights.apply(*out.team, kept.from(top), d_states, d_states, count);
    }
    out.team->split(gates, LINE, int64_t(out.rows) * width, [&](int left, int right) {
      const Matrix d_gates = kept, d_weights = Matrix{dw + out.weight, width}.from(left);
      add_over_tokens(dw + out.bias, out.rows, left, right,
                      TERM(t, c) { return load(d_gates[t] + c); });
      weight_gradient(d_gates.from(0, left), before, d_weights, d_weights, right - left, width,
                      out.rows);
    });
  }

 private:
  // Returns how many sequences have a token at this position.
  int reaching(int position) const { return starts[position + 1] - starts[position]; }

  Node& out;
  const int width;
  std::vector<Stream::Span> spans;
  std::vector<int> starts;  // the first row of each position
  Matrix kept, before;      // for each token: see `Gru`
  Matrix spare;             // a row for each sequence
};
