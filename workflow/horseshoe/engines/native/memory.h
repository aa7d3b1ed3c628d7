// Aligned buffers for activations, and a pool through which they are reused.
#pragma once
#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "vector.h"

constexpr size_t HUGE_PAGE = 2 << 20;

class Buffer {
 public:
  explicit operator bool() const { return bool(vectors); }

  // Returns room for `count` vectors. If the buffer has to grow, its contents are lost.
  Vec* reserve(size_t count) {
    if (count <= size) return vectors.get();
    size_t bytes = (count + count / 8) * sizeof(Vec);
    void* fresh;
    vectors.reset(), size = 0;
    if (posix_memalign(&fresh, bytes < HUGE_PAGE ? LINE_BYTES : HUGE_PAGE, bytes)) {
      throw std::bad_alloc();
    }
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) madvise(fresh, bytes, MADV_HUGEPAGE);
#endif
    vectors.reset((Vec*)fresh), size = bytes / sizeof(Vec);
    return vectors.get();
  }

  // Returns the buffer as a matrix. Its rows are an odd number of cache lines apart, so that a
  // column is spread over all the CPU cache's sets. It is safe to read a whole vector from any
  // column, but the values past `width` are arbitrary.
  Matrix shape(size_t rows, int width) {
    int64_t stride = ((width + LINE - 1) / LINE | 1) * LINE;
    return {(real*)reserve(rows * stride / LANES + 1), stride};
  }

 private:
  struct Free {
    void operator()(Vec* vectors) const { std::free(vectors); }
  };
  std::unique_ptr<Vec, Free> vectors;
  size_t size = 0;
};

// Spare buffers, grouped into "sorts" of about equal size. `take` returns the one that was given
// back last, which is the likeliest to be in the CPU cache still.
class Pool {
 public:
  Buffer take(size_t sort) {
    if (spare.size() <= sort) spare.resize(sort + 1);
    if (spare[sort].empty()) return {};
    Buffer buffer = std::move(spare[sort].back());
    spare[sort].pop_back();
    return buffer;
  }
  void give(size_t sort, Buffer& buffer) { spare[sort].push_back(std::exchange(buffer, {})); }

 private:
  std::vector<std::vector<Buffer>> spare;
};
