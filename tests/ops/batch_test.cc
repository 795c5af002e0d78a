// A large batch runs in slices, where its samples never meet.

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/passes/slice_batch.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

bool can_slice(const Shape& shape, const std::function<Value(Value)>& layer, int64_t samples) {
  const Graph graph = build_graph({{DType::float32, shape}},
                                  [&](const Values& in) { return Values{layer(in[0])}; });
  return cpu::slice_batch(graph, samples, cpu::evaluate).has_value();
}

TEST(Batch, IsSlicedOnlyWhereSamplesStayApart) {
  using Layer = Value (*)(Value);
  const Layer apart[] = {[](Value x) { return softmax(x); },
                         [](Value x) { return x - reduce(Reduction::mean, x, {1}, true); },
                         [](Value x) {
                           return reshape(x, Ints{-1, 2});
                         },
                         [](Value x) {
                           return concat({full_like(x, 1), reverse(x, 1)}, 1);
                         }};
  const Layer mixing[] = {[](Value x) { return softmax(x, 0); },
                          [](Value x) { return x - reduce(Reduction::mean, x, {0}); },
                          [](Value x) { return x + reduce(Reduction::max, x, {1}); },
                          [](Value x) {
                            return transpose(x, {1, 0});
                          },
                          [](Value x) { return matmul(x, x); },
                          [](Value x) { return reverse(x, 0); },
                          [](Value x) {
                            return concat({x, x}, 0);
                          },
                          [](Value x) {
                            return gather(x, x.builder().integers({1, 0, 3, 2, 5, 4}));
                          },
                          [](Value x) {
                            return pad(x, {6, 0}, {0, 0});
                          },
                          [](Value x) {
                            return x * x.builder().constant(Random(1).tensor({6, 1}));
                          },
                          [](Value x) {
                            return concat({x, x.builder().constant(Random(1).tensor({6, 1}))}, 1);
                          }};
  for (const int64_t samples : {1, 2}) {
    for (const Layer& layer : apart)
      EXPECT_TRUE(can_slice({6, 6}, layer, samples)) << &layer - apart;
    for (const Layer& layer : mixing) {
      EXPECT_FALSE(can_slice({6, 6}, layer, samples)) << &layer - mixing;
    }
  }
}

TEST(Batch, GivesEachSampleItsOwnResultOnLargerLayers) {
  Random random(2);
  const Tensor x = random.tensor({101, 24, 24, 3}), kernel = random.tensor({3, 3, 3, 32});
  const Build network = [&](const Values& in) -> Values {
    const Value y = relu(apply(op::Conv{}, {in[0], in[0].builder().constant(kernel)}));
    const Value pooled = apply(op::Pool{op::Pool::max, {2, 2}}, {y});
    return {reduce(Reduction::mean, pooled * sigmoid(pooled), {1, 2})};
  };
  const Graph graph = build_graph({Type::of(x)}, network);
  ASSERT_LT(cpu::best_slice(graph), 101);
  const std::vector<double> all = doubles(run_graph({x}, network)[0]);
  for (const int64_t sample : {0, 57, 100}) {
    const Tensor one = x.view({1, 24, 24, 3}, sample * 24 * 24 * 3);
    EXPECT_TRUE(is_close(run_graph({one}, network)[0],
                         {all.begin() + 32 * sample, all.begin() + 32 * (sample + 1)}));
  }
}

}  // namespace
}  // namespace forerun::testing
