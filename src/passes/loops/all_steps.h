// Computes a value of a counted loop for all of its steps at once, where no step needs the one
// before.
#pragma once

#include <unordered_map>

#include "passes/loops/open_loop.h"

namespace forerun::passes {

class AllSteps {
 public:
  AllSteps(OpenLoop& loop, Value trip_count) : loop_(loop), count_(trip_count) {}

  Value count() const { return count_; }
  // x with a new first axis for the steps, or nothing where that cannot be had.
  Value of(Value x) { return find(x, 0); }
  // Tells of a value that a recurrence has computed.
  void add(Value x, Value steps);

 private:
  Value find(Value x, int depth);
  Value compute(Value x, int depth);
  Value gather_steps(Value x, int depth);

  OpenLoop& loop_;
  Value count_;
  std::unordered_map<ValueId, Value> known_;
};

}  // namespace forerun::passes
