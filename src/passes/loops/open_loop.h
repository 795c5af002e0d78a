// A While node with its bodies laid out in the graph around it, so that a rule can look through
// them.
#pragma once

#include <vector>

#include "graph/rewrite.h"

namespace forerun::passes {

class OpenLoop {
 public:
  explicit OpenLoop(const Site& site);

  // By variable: its value before the loop, a stand-in for it within, and its next value.
  Values initial;
  Values variables;
  Values next;

  // Lays the body out again, through `rule`.
  void rewrite_body(Rule rule);
  // Has x computed before the loop. It must not depend on a variable.
  Value hoist(Value x);

  // Whether x has to be computed within the loop. Any other value may be used outside it.
  bool varies(Value x);
  // The index of the variable that x stands in for, or -1.
  int index_of(Value x) const;
  // Whether x is a variable that counts 0, 1, 2 and so on.
  bool is_counter(Value x) const;
  // The number of iterations as an int64 [1], if the condition only bounds counters.
  Value trip_count() { return bound(condition_, 0); }

  // Makes a While again, of the variables that those in `wanted` need, and of the nodes that vary.
  // Gives the results; those that are not wanted may be anything.
  Values close(const std::vector<bool>& wanted);

 private:
  Value bound(Value condition, int depth);

  const Site& site_;
  Values arguments_;
  Value condition_;
  ValueId first_;
  ValueId body_start_ = 0;
  std::vector<bool> varying_;  // By id, from `first_` on.
};

}  // namespace forerun::passes
