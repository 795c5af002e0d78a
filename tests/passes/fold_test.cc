// What folds into convolutions and products, and what must not.

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "passes/fold_constants.h"
#include "passes/pipeline.h"
#include "passes/unchanged.h"

namespace forerun::testing {
namespace {

struct Layers {
  Builder& builder;
  Random random{1};

  Value weights(const Shape& shape) {
    return builder.constant(random.tensor(shape, DType::float32, 0.2, 1));
  }
  Value conv(Value x, int64_t taps = 1) {
    return apply(op::Conv{}, {x, weights({taps, taps, 6, 6}) - 0.6, weights({6})});
  }
  Value norm(Value x) {
    return normalize(x, weights({6}), weights({6}), 1e-3, weights({6}), weights({6}));
  }
  static Value padded(Value x) { return pad(x, {0, 1, 0, 0}, {0, 1, 2, 0}); }
  static Value max_pool(Value x) { return apply(op::Pool{op::Pool::max, {3, 3}}, {x}); }
};

TEST(Folding, LeavesTheExpectedOpsAndTheSameResults) {
  const std::pair<const char*, Value (*)(Layers&, Value)> cases[] = {
      {"Conv", [](Layers& l, Value x) { return relu(l.norm(l.conv(l.padded(x), 3))); }},
      {"Conv", [](Layers& l, Value x) { return minimum(relu(l.norm(l.conv(x)) + x), 6); }},
      {"MatMul",
       [](Layers& l, Value x) {
         return l.norm(apply(op::MatMul{false, true}, {x, l.weights({6, 6})})) / 3;
       }},
      {"Conv",
       [](Layers& l, Value x) {
         return apply(op::Conv{.groups = 6}, {l.conv(x), l.weights({1, 1, 1, 6}), l.weights({6})});
       }},
      {"Conv Pool", [](Layers& l, Value x) { return l.max_pool(l.padded(relu(l.conv(x)))); }},
      {"Pool",
       [](Layers& l, Value x) {
         return apply(op::Pool{op::Pool::average, {3, 3}}, {l.padded(x)});
       }},
      {"Reduce",
       [](Layers&, Value x) {
         return apply(op::Pool{op::Pool::average, {6, 6}}, {x});
       }},
      {"Conv Conv Concat",
       [](Layers& l, Value x) {
         const Value y = concat({l.conv(x), l.conv(x) * 3}, 3);
         return relu(normalize(y, l.weights({12}), l.weights({12}), 1e-3, l.weights({12}), {}) / 2);
       }},
      {"Conv Conv Concat MapChain",
       [](Layers& l, Value x) {
         return relu(concat({l.conv(x), relu(l.conv(x))}, 3) * l.weights({12}));
       }},
      {"Conv Conv Concat Map",
       [](Layers& l, Value x) {
         return concat({l.conv(x), l.conv(x)}, 2) * l.weights({6});
       }},
      // Zeros can win a maximum; a norm does not pass a ReLU; nor is every constant per channel.
      {"Conv Pad Pool", [](Layers& l, Value x) { return l.max_pool(l.padded(l.conv(x))); }},
      {"Conv MapChain", [](Layers& l, Value x) { return l.norm(relu(l.conv(x))); }},
      {"Conv Map",
       [](Layers& l, Value x) {
         return l.conv(x) * l.weights({6, 1});
       }},
      {"Conv Map", [](Layers& l, Value x) { return l.weights({6}) - l.conv(x); }},
  };
  const Tensor x = Random(2).tensor({2, 6, 6, 6});
  for (const auto& entry : cases) {
    const Graph graph = build_graph({Type::of(x)}, [&](const Values& in) -> Values {
      Layers layers{in[0].builder()};
      return {entry.second(layers, in[0])};
    });
    const Graph loaded =
        passes::fold_constants(passes::optimize(graph, cpu::evaluate), cpu::evaluate);
    EXPECT_EQ(op_names(passes::specialize(loaded, cpu::evaluate)), entry.first);
    expect_unchanged(graph, {x});
  }
}

}  // namespace
}  // namespace forerun::testing
