// Dropout masks as a hash of key, site, row, position and channel. Every engine draws the same.
#pragma once
#include "vector.h"

constexpr uint32_t GOLDEN = 0x9E3779B9;

// Wellons's lowbias32 hash.
template <class Bits>
INLINE Bits mix(Bits x) {
  x = (x ^ (x >> 16)) * 0x7FEB352Du;
  x = (x ^ (x >> 15)) * 0x846CA68Bu;
  return x ^ (x >> 16);
}

struct Dropout {
  uint32_t site;
  whole threshold;  // 0: keep everything
  real gain;

  template <class Bits>
  INLINE Bits token(uint32_t row, Bits position) const {
    return mix(site + row * 4096 + position);
  }
  INLINE Ints keeps(Hashes counters) const {
    return __builtin_convertvector(mix(counters) >> 8, Ints) >= threshold;
  }
  // Drops among channels `start` onwards of one token.
  INLINE Vec apply(Vec x, uint32_t token, uint32_t start) const {
    if (!threshold) return x;
    return keeps(token + start * GOLDEN + lane_numbers<Hashes>() * GOLDEN) ? x * gain : Vec{};
  }
};
