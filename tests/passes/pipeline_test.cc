// All the passes together, on random graphs.

#include <algorithm>
#include <cmath>

#include "support/random_graph.h"
#include "unchanged.h"

namespace forerun::testing {
namespace {

RandomGraph draw(uint64_t seed, Variety variety) {
  Random random(seed);
  std::vector<uint8_t> choices(100);
  for (uint8_t& choice : choices) choice = random.integer(0, 255);
  return draw_graph(choices, variety);
}

TEST(Pipeline, LeavesRandomGraphsUnchanged) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph drawn = draw(seed, Variety::smooth);
    expect_unchanged(drawn.graph, drawn.inputs, 1e-3);
  }
}

TEST(Pipeline, LosesNoNan) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomGraph drawn = draw(seed, Variety::smooth);
    const std::span<float> input = drawn.inputs[0].values<float>();
    if (input.empty()) continue;
    input[seed % input.size()] = NAN;
    const std::vector<double> got = doubles(LoadedGraph(drawn.graph).run(drawn.inputs)[0]);
    const std::vector<double> plain = doubles(run_without_passes(drawn.graph, drawn.inputs)[0]);
    const auto keeps = [](double ours, double theirs) {
      return std::isnan(ours) || !std::isnan(theirs);
    };
    EXPECT_TRUE(std::equal(got.begin(), got.end(), plain.begin(), plain.end(), keeps))
        << "seed " << seed << "\n"
        << to_string(drawn.graph);
  }
}

}  // namespace
}  // namespace forerun::testing
