// Finds the first of equal literals, and of nodes that compute the same from the same operands.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "graph/rewrite.h"

namespace forerun::passes {

class Repeats {
 public:
  // The operands, with each literal of up to `most_bytes` replaced by the first that equals it.
  Values literals(Values operands, size_t most_bytes = SIZE_MAX);
  // The results of the node on these operands. It is added unless it has been already.
  Values node(const Site& site, const Values& operands);

 private:
  std::map<std::string, std::unordered_map<std::string_view, Value>> literals_;  // By type.
  std::map<std::pair<std::string, std::vector<ValueId>>, Values> nodes_;
};

}  // namespace forerun::passes
