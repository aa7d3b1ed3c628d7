// The threads that share one run's work.
//
// Work is only ever divided between outputs, and never within a sum. Each number is therefore
// computed by the same operations in the same order, however many threads there are.
#pragma once
#include <atomic>
#include <system_error>
#include <thread>

#include "memory.h"
#ifdef __SSE__
#include <xmmintrin.h>
#endif

// Denormal numbers (below about 1e-38) are very slow on x86. This thread treats them as zero for as
// long as this object exists.
struct FlushTinyNumbers {
#ifdef __SSE__
  unsigned before = _mm_getcsr();
  FlushTinyNumbers() { _mm_setcsr(before | 0x8040); }
  ~FlushTinyNumbers() { _mm_setcsr(before); }
#endif
};

// Returns the calling thread's temporary memory. If it were inline, all the builds that a process
// loads would share one buffer, even if their vectors differ in size.
static Buffer& scratch() {
  static thread_local Buffer buffer;
  return buffer;
}

// The calling thread and its helpers. The helpers live for one call from Python, during which a
// task comes every few microseconds, so they wait by spinning.
class Team {
 public:
  // Handing over less work than this, in multiplications, takes longer than doing it.
  static constexpr int64_t SMALLEST_TASK = 400'000;
  // Work is cut into more tasks than threads if each still has this much, so a faster core can take
  // more of them.
  static constexpr int64_t LARGE_TASK = 10'000'000;

  explicit Team(int threads) {
    try {
      while (size() < threads) helpers.emplace_back([this] { help(); });
    } catch (const std::system_error&) {  // fewer threads give the same result
    }
  }
  ~Team() {
    dismissed = true;
    for (std::thread& helper : helpers) helper.join();
  }
  int size() const { return helpers.size() + 1; }

  // Calls work(task) for each task below `count`, and returns when all have ended.
  template <class Work>
  void each(int count, Work work) {
    if (count == 1 || helpers.empty()) {
      for (int task = 0; task < count; task++) work(task);
      return;
    }
    job = &work, call = [](void* work, int task) { (*(Work*)work)(task); };
    unfinished = count, unclaimed = count;
    take_tasks();
    wait_until([&] { return unfinished == 0; });
    if (out_of_memory) throw std::bad_alloc();
  }

  // Divides 0 to `count` into ranges, and calls work(first, stop) on each. Ranges
  // begin at multiples of `grain`. `cost` is the work for one item, in multiplications.
  template <class Work>
  void split(int64_t count, int grain, int64_t cost, Work work) {
    const int64_t grains = (count + grain - 1) / grain;
    const int64_t whole = count * cost;
    const int64_t turns = size() > 1 ? std::clamp<int64_t>(whole / size() / LARGE_TASK, 1, 4) : 1;
    const int tasks = std::max<int64_t>(std::min({grains, turns * size(), whole / SMALLEST_TASK}), 1);
    each(tasks, [&](int task) {
      work(grains * task / tasks * grain, std::min(count, grains * (task + 1) / tasks * grain));
    });
  }

 private:
  void help() {
    FlushTinyNumbers flush;
    while (!dismissed) {
      take_tasks();
      wait_until([&] { return unclaimed > 0 || dismissed; });
    }
  }

  // Any thread takes any task, so a helper that has lost its core holds up no new work.
  void take_tasks() {
    for (int left = unclaimed; left > 0; left = unclaimed) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      try {
        call(job, left - 1);
      } catch (const std::bad_alloc&) {
        out_of_memory = true;
      }
      unfinished--;
    }
  }

  template <class Condition>
  static void wait_until(Condition holds) {
    for (int spins = 0; !holds();) {
      if (spins == 2000) std::this_thread::yield();  // there may be more threads than cores
      else spins++;
#ifdef __SSE__
      _mm_pause();
#endif
    }
  }

  std::vector<std::thread> helpers;
  void* job;
  void (*call)(void*, int);
  alignas(LINE_BYTES) std::atomic<int> unclaimed{0}, unfinished{0};
  std::atomic<bool> dismissed{false}, out_of_memory{false};
};
