// Finds the convolutions whose results are meant to be exact, which Winograd's are not: it leaves
// noise where terms cancel, and may round a sum of positive terms to below zero.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace forerun::cpu {

// By value, whether the graph goes on to a function that tells the least noise from a zero or from
// a whole number, such as a comparison, a root or a division.
std::vector<bool> find_exact_values(const Graph& graph);

// By value, whether it has a part in a number that is rounded to a whole one, as the durations of a
// speech synthesiser are. An error there shifts all that follows, so such layers stay in float32.
std::vector<bool> find_counted_values(const Graph& graph);

}  // namespace forerun::cpu
