// Gradient clipping and the Adam update. For a large model these are limited by memory bandwidth,
// so they make as few passes over the weights as they can.
#pragma once
#include "tape.h"

constexpr double CLIP_EPSILON = 1e-6;

// Returns the sum of the squares of `size` values, for the gradient norm.
inline double sum_of_squares(const real* values, int64_t size) {
  // Each chunk is summed in several independent chains, and the chunks in double precision.
  constexpr int CHUNK = 1024, CHAINS = 4;
  double total = 0;
  int64_t at = 0;
  for (; at + CHUNK <= size; at += CHUNK) {
    Vec squares[CHAINS] = {};
    for (int i = 0; i < CHUNK; i += CHAINS * LANES) {
      UNROLL for (int n = 0; n < CHAINS; n++) {
        Vec value = load(values + at + i + n * LANES);
        squares[n] += value * value;
      }
    }
    for (Vec chain : squares) total += sum(chain);
  }
  Vec squares = {};
  along(size - at, EACH(i, n) { squares += load(values + at + i, n) * load(values + at + i, n); });
  return total + sum(squares);
}

// Clips the gradient `dw`, whose norm is given, and updates the weights and both moments in one
// pass. `factors` holds the learning rate and Adam's two bias corrections.
NOINLINE inline void adam(real* __restrict w, real* __restrict mean, real* __restrict square,
                          const real* __restrict dw, int64_t size, double norm,
                          const Optimiser& optimiser, const double* factors) {
  const real clipping = std::min(optimiser.clip / (norm + CLIP_EPSILON), 1.0);
  const real keep = 1 - factors[0] * optimiser.weight_decay, rate = factors[0] * factors[1];
  const real fresh1 = 1 - optimiser.beta1, beta2 = optimiser.beta2, fresh2 = 1 - optimiser.beta2;
  const real correction = factors[2], epsilon = optimiser.epsilon;
  for (int64_t i = 0; i < size; i++) {
    real gradient = dw[i] * clipping;
    mean[i] += fresh1 * (gradient - mean[i]);
    square[i] = beta2 * square[i] + fresh2 * gradient * gradient;
    w[i] = keep * w[i] - rate * mean[i] / (std::sqrt(square[i]) * correction + epsilon);
  }
}
