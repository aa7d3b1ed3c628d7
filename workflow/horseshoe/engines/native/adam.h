// Gradient clipping and the Adam update. For a large model these are limited by memory bandwidth,
// so they make as few passes over the weights as they can.
#pragma once
#include <numeric>

#include "tape.h"

constexpr double CLIP_EPSILON = 1e-6;

// Returns the sum of the squares of `size` values, for the gradient norm.
inline double sum_of_squares(Team& team, const real* values, int64_t size) {
  // Each chunk is summed in several independent chains, and their sums in double precision.
  constexpr int CHUNK = 1024, CHAINS = 4;
  const int64_t chunks = size / CHUNK, at = chunks * CHUNK;
  real* sums = (real*)scratch().reserve(chunks * CHAINS / LANES + 1);
  team.split(chunks, LINE, CHUNK * ELEMENT_COST / 4, [=](int64_t first, int64_t stop) {
    for (int64_t chunk = first; chunk < stop; chunk++) {
      Vec squares[CHAINS] = {};
      for (int i = 0; i < CHUNK; i += CHAINS * LANES) {
        UNROLL for (int n = 0; n < CHAINS; n++) {
          Vec value = load(values + chunk * CHUNK + i + n * LANES);
          squares[n] += value * value;
        }
      }
      UNROLL for (int n = 0; n < CHAINS; n++) sums[chunk * CHAINS + n] = sum(squares[n]);
    }
  });
  const double total = std::accumulate(sums, sums + chunks * CHAINS, 0.0);
  Vec squares = {};
  along(size - at, EACH(i, n) { squares += load(values + at + i, n) * load(values + at + i, n); });
  return total + sum(squares);
}

// Clips `size` values of the gradient `dw`, and updates their weights and both moments. With
// COUPLED, a multiple of the weights is added to the clipped gradient, as `torch.optim.Adam` does.
template <bool COUPLED>
NOINLINE void update(real* __restrict w, real* __restrict mean, real* __restrict square,
                     const real* __restrict dw, int64_t size, double norm,
                     const Optimiser& optimiser, const double* factors) {
  const real clipping = std::min(optimiser.clip / (norm + CLIP_EPSILON), 1.0);
  const real keep = 1 - factors[0] * optimiser.weight_decay, rate = factors[0] * factors[1];
  const real fresh1 = 1 - optimiser.beta1, beta2 = optimiser.beta2, fresh2 = 1 - optimiser.beta2;
  const real correction = factors[2], epsilon = optimiser.epsilon;
  const real decay = optimiser.coupled_decay * keep;
  for (int64_t i = 0; i < size; i++) {
    real gradient = dw[i] * clipping;
    if (COUPLED) gradient += decay * w[i];
    mean[i] += fresh1 * (gradient - mean[i]);
    square[i] = beta2 * square[i] + fresh2 * gradient * gradient;
    w[i] = keep * w[i] - rate * mean[i] / (std::sqrt(square[i]) * correction + epsilon);
  }
}

// Takes one step of Adam on `state`, which is [3, size]. `norm` is that of the gradient `dw`, and
// `factors` holds the learning rate and the two bias corrections.
inline void adam(Team& team, real* state, const real* dw, int64_t size, double norm,
                 const Optimiser& optimiser, const double* factors) {
  const auto step = optimiser.coupled_decay ? update<true> : update<false>;
  // The ranges are whole numbers of vectors, so that only the last has a scalar remainder.
  team.split(size, 1024, 2 * ELEMENT_COST, [&](int64_t first, int64_t stop) {
    real* w = state + first;
    step(w, w + size, w + 2 * size, dw + first, stop - first, norm, optimiser, factors);
  });
}
