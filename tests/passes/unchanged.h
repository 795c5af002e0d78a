// Checks that the passes leave a graph's results as they are.
#pragma once

#include <gtest/gtest.h>

#include "backends/cpu/backend.h"
#include "graph/rewrite.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {

// The results of the graph's own nodes, one by one.
inline std::vector<Tensor> run_without_passes(const Graph& graph,
                                              const std::vector<Tensor>& inputs) {
  Builder builder(cpu::evaluate);
  Values constants;
  for (const Tensor& input : inputs) constants.push_back(builder.constant(input));
  std::vector<Tensor> results;
  for (const Value result : inline_graph(builder, graph, constants))
    results.push_back(result.tensor());
  return results;
}

inline void expect_unchanged(const Graph& graph, const std::vector<Tensor>& inputs,
                             double tolerance = 2e-5) {
  const std::vector<Tensor> expected = run_without_passes(graph, inputs);
  const std::vector<Tensor> got = LoadedGraph(graph).run(inputs);
  for (size_t index = 0; index < expected.size(); ++index) {
    ASSERT_EQ(Type::of(got[index]), Type::of(expected[index])) << to_string(graph);
    ASSERT_TRUE(is_close(got[index], doubles(expected[index]), tolerance)) << to_string(graph);
  }
}

}  // namespace forerun::testing
