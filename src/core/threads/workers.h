// Spreads a loop over the process's thread pool.
#pragma once

#include <algorithm>
#include <cstddef>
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
  // A part is cut further into tasks of about this cost, which idle threads may claim.
  static constexpr int64_t task_cost = 500'000;
  static constexpr int most_threads = 256;
  // Data that different threads write lies so many bytes apart: processors fetch lines in pairs.
  static constexpr size_t separation = 128;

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
  // `count()` and stands for the thread, so it can index scratch memory; it may come with several
  // ranges. A body that is slow to start names the `least_items` of a range worth taking over.
  template <class Body>
  void for_ranges(int64_t items, int64_t item_cost, const Body& body,
                  int64_t least_items = 1) const {
    if (items <= 0) return;
    const int parts = count_ == 1 ? 1 : parts_for(items, item_cost);
    if (parts == 1) return body(int64_t{0}, items, 0);
    constexpr int64_t most_tasks_each = 8;
    const int64_t task_items = std::max(least_items, task_cost / (item_cost + 1) + 1);
    const int64_t each = std::clamp<int64_t>(items / parts / task_items, 1, most_tasks_each);
    const auto task = [&body, items, tasks = parts * each](int64_t index, int part) {
      body(items * index / tasks, items * (index + 1) / tasks, part);
    };
    if (each > 1) return run_tasks(parts, static_cast<int>(each), task);
    run_parts(parts, [task](int part) { task(part, part); });
  }

  // The same with at most one range for each part, and those in order.
  template <class Body>
  void for_shares(int64_t items, int64_t item_cost, const Body& body) const {
    for_ranges(items, item_cost, body, items);
  }

  // Calls body(part) for each part, and returns when all have. Part i prefers thread i, which keeps
  // its data in one core's cache from call to call. Parts must not wait for one another.
  static void run_parts(int parts, FunctionRef<void(int)> body);

 private:
  static void run_tasks(int parts, int tasks_each, FunctionRef<void(int64_t task, int part)> body);

  int count_;
  float least_cost_;
};

// Sets whether denormal floats count as zero while it lives. The pool's threads follow the mode of
// the thread that they work for.
class DenormalMode {
 public:
  enum Choice : uint8_t { keep, flush };

  explicit DenormalMode(Choice choice);
  ~DenormalMode();
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;

 private:
  uint32_t saved_;
};

// The mode of a run: denormals would slow products a hundredfold.
struct FlushDenormals : DenormalMode {
  FlushDenormals() : DenormalMode(flush) {}
};

}  // namespace forerun
