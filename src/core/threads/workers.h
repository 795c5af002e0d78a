// Spreads a loop over the process's thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/function_ref.h"

namespace forerun {

// The right to use up to `count()` threads, the caller's among them.
//
// How work is split must never change a result: give each output to one part, and take the order of
// every sum from the shapes alone. A part must not throw.
class Workers {
 public:
  // A part should usually cost at least this much. One unit is the time of a simple vectorised
  // operation on one float in the L2 cache, or of 8 multiply-adds in a GEMM: about 0.06 ns.
  static constexpr int64_t least_part_cost = 24'000;

  explicit Workers(int count = 1, int64_t least_cost = least_part_cost)
      : count_(count), least_cost_(static_cast<float>(least_cost)) {}
  // One for each core that the affinity mask and the control group allow.
  static Workers all();

  int count() const { return count_; }

  // How many parts are worth making of `items`, each of which costs `item_cost`.
  int parts_for(int64_t items, int64_t item_cost) const {
    const double worth = static_cast<double>(items) * static_cast<double>(item_cost);
    const double most = static_cast<double>(std::min<int64_t>(count_, items));
    return static_cast<int>(std::max(1.0, std::min(most, worth / least_cost_)));
  }

  // Calls body(begin, end, part) on ranges that together cover [0, items). `part` is less than
  // `count()` and differs between ranges, so it can index scratch memory.
  template <class Body>
  void for_ranges(int64_t items, int64_t item_cost, const Body& body) const {
    if (items <= 0) return;
    const int parts = count_ == 1 ? 1 : parts_for(items, item_cost);
    if (parts == 1) return body(int64_t{0}, items, 0);
    run_parts(parts,
              [&](int part) { body(items * part / parts, items * (part + 1) / parts, part); });
  }

  // Calls body(part) for each part, and returns when all have. Part i prefers thread i, which keeps
  // its data in one core's cache from call to call. Parts must not wait for one another.
  static void run_parts(int parts, FunctionRef<void(int)> body);

 private:
  int count_;
  float least_cost_;
};

// Treats denormal floats as zero while it lives, as the source frameworks do: they would slow
// arithmetic a hundredfold. The pool's threads follow the mode of the thread that they work for.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint32_t saved_;
};

}  // namespace forerun
