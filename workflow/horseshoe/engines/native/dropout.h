// Dropout, with the same masks as models/layers.py: a hash of the step's key, the site, the row,
// the position and the channel.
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
  uint32_t site;    // the hash of the step's key and the site's number
  whole threshold;  // a value is kept if its 24-bit hash reaches this; 0 keeps everything
  real gain;        // 1 / (1 - rate)

  // Returns the hash of one token, from which the masks of its channels follow.
  template <class Bits>
  INLINE Bits token(uint32_t row, Bits position) const {
    return mix(site + row * 4096 + position);
  }
  // Returns a lane mask of the values that are kept.
  INLINE Ints keeps(Hashes counters) const {
    return __builtin_convertvector(mix(counters) >> 8, Ints) >= threshold;
  }
  // Applies dropout to one vector of a token's channels, of which the first is `start`.
  INLINE Vec apply(Vec x, uint32_t token, uint32_t start) const {
    if (!threshold) return x;
    return keeps(token + start * GOLDEN + lane_numbers<Hashes>() * GOLDEN) ? x * gain : Vec{};
  }
};
