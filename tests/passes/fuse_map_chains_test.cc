// Which ops fuse. The op tests check what the chains compute.
#include "passes/fuse/fuse_map_chains.h"

#include <gtest/gtest.h>

#include "graph/arithmetic.h"
#include "support/run_graph.h"

namespace forerun::testing {
namespace {

// The graph's inputs are a matrix and one of its rows.
std::string fused(const Build& build) {
  const Types inputs = {{DType::float32, Shape{4, 8}}, {DType::float32, Shape{8}}};
  return op_names(passes::fuse_map_chains(build_graph(inputs, build), nullptr));
}

TEST(FuseMapChains, JoinsBranchesThatMeetAgain) {
  EXPECT_EQ(fused([](const Values& in) {
              const Value shared = in[0] + in[1];
              return Values{relu(shared * sigmoid(shared * 2))};
            }),
            "MapChain");
}

TEST(FuseMapChains, RepeatsNoWork) {
  EXPECT_EQ(fused([](const Values& in) { return Values{in[0] * sigmoid(in[1]) + 1}; }),
            "Map MapChain");
  EXPECT_EQ(fused([](const Values& in) {
              const Value shared = sigmoid(in[0]);
              return Values{relu(shared * 2), shared};
            }),
            "Map MapChain");
  EXPECT_EQ(fused([](const Values& in) {
              const Value shared = sigmoid(in[0]);
              return Values{shared + softmax(shared)};
            }),
            "Map Softmax Map");
}

TEST(FuseMapChains, LeavesOtherTypesAlone) {
  EXPECT_EQ(fused([](const Values& in) { return Values{select(less(in[0], 0), 1, in[0]) + 1}; }),
            "Map Map Map");
}

TEST(FuseMapChains, CutsLongChains) {
  EXPECT_EQ(fused([](const Values& in) {
              Value x = in[0];
              for (int step = 0; step < 20; ++step) x = sigmoid(x);
              return Values{x};
            }),
            "MapChain MapChain");
}

}  // namespace
}  // namespace forerun::testing
