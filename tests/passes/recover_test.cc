// The passes that recover one op from its exported forms: what each form becomes, and that it then
// computes the same.
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/lookup.h"
#include "passes/fold_constants.h"
#include "passes/pipeline.h"
#include "passes/unchanged.h"

namespace forerun::testing {
namespace {

struct Form {
  const char* ops;  // What it becomes. A Map goes by the name of its function.
  Value (*build)(Value x);
};

const Shape shape{2, 3, 5, 8};

std::string describe(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    if (node.op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>()) continue;
    const auto* map = node.op.as<op::Map>();
    text += text.empty() ? "" : " ";
    text += map != nullptr ? to_string(map->function.kind) : node.op.name();
  }
  return text;
}

// Each form runs on a static shape, and on one with free extents that binding settles.
void check(std::initializer_list<Form> forms) {
  Random random(1);
  for (const Form& form : forms) {
    SCOPED_TRACE(fmt::format("form {}", &form - forms.begin()));
    const auto build = [&](const Values& in) { return Values{form.build(in[0])}; };
    const Graph graph = build_graph({{DType::float32, shape}}, build);
    const Graph loaded =
        passes::fold_constants(passes::optimize(graph, cpu::evaluate), cpu::evaluate);
    EXPECT_EQ(describe(loaded), form.ops);
    const Tensor x = random.tensor(shape, DType::float32, -4, 5);
    expect_unchanged(graph, {x});
    expect_unchanged(build_graph({{DType::float32, Shape{Shape::free, 3, Shape::free, 8}}}, build),
                     {x});
  }
}

Value weights(Value x, const Shape& extents, uint64_t seed = 7) {
  return x.builder().constant(Random(seed).tensor(extents));
}

Value erf(Value x) { return map(Function::erf, x); }
Value tanh(Value x) { return map(Function::tanh, x); }
Value sqrt(Value x) { return map(Function::sqrt, x); }
Value rsqrt(Value x) { return map(Function::rsqrt, x); }
Value mean(Value x, int64_t axis = -1) { return reduce(Reduction::mean, x, {axis}, true); }
Value variance(Value x) { return mean(power(x - mean(x), 2)); }

TEST(Recover, Gelu) {
  check({
      {"gelu", [](Value x) { return x * (erf(x / 1.4142135) + 1) * 0.5; }},
      {"gelu", [](Value x) { return 0.5 * x * (1 + erf(x * 0.70710678)); }},
      {"gelu", [](Value x) { return x * (0.5 + 0.5 * erf(x * 0.70710678)); }},
      {"gelu", [](Value x) { return x / 2 * (1 - erf(-x * 0.70710678)); }},
      {"gelu_tanh",
       [](Value x) { return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * power(x, 3)))); }},
      {"gelu_tanh",
       [](Value x) { return x * 0.5 * (1 + tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))); }},
      {"gelu multiply", [](Value x) { return x * (erf(x / 1.4142135) + 1); }},
      {"multiply erf add multiply", [](Value x) { return x * (erf(x * 0.7) + 1); }},
  });
}

TEST(Recover, SwishAndHardForms) {
  check({
      {"swish", [](Value x) { return sigmoid(x) * x; }},
      {"multiply sigmoid multiply", [](Value x) { return x * sigmoid(x * 1.702); }},
      {"hard_swish", [](Value x) { return x * clamp(x + 3, 0, 6) / 6; }},
      {"hard_swish", [](Value x) { return x * (minimum(relu(x + 3), 6) * 0.16666667); }},
      {"hard_swish",
       [](Value x) {
         return x * map({Function::hard_sigmoid, 1.0F / 6, 0.5F}, x);
       }},
      {"hard_sigmoid multiply", [](Value x) { return x * clamp(x * 0.2 + 0.5, 0, 1); }},
      {"hard_sigmoid", [](Value x) { return clamp(x + 3, 0, 6) / 6; }},
      {"clamp", [](Value x) { return clamp(x, 0, 1); }},
  });
}

TEST(Recover, LeakyRelu) {
  check({
      {"prelu", [](Value x) { return relu(x) + -weights(x, {8}) * relu(-x); }},
      {"prelu",
       [](Value x) { return relu(x) + weights(x, {8}) * (x - map(Function::abs, x)) * 0.5; }},
      {"prelu", [](Value x) { return weights(x, {8}) * minimum(x, 0) + maximum(x, 0); }},
      {"prelu", [](Value x) { return select(greater(x, 0), x, x * weights(x, {8})); }},
      {"leaky_relu", [](Value x) { return relu(x) - 0.3 * relu(-x); }},
      {"leaky_relu", [](Value x) { return select(less(x, 0), x * 0.1, x); }},
      {"leaky_relu", [](Value x) { return maximum(0.2 * x, x); }},
      {"multiply maximum", [](Value x) { return maximum(2 * x, x); }},
  });
}

TEST(Recover, Norms) {
  check({
      {"LayerNorm",
       [](Value x) {
         const Value deviation = x - mean(x);
         return deviation / sqrt(mean(power(deviation, 2)) + 1e-5) * weights(x, {8}) +
                weights(x, {8}, 8);
       }},
      {"LayerNorm",
       [](Value x) {
         const Value gain = rsqrt(variance(x) + 1e-3) * weights(x, {8});
         return x * gain + (weights(x, {8}, 8) - mean(x) * gain);
       }},
      {"LayerNorm",
       [](Value x) {
         const Value gain = 1 / sqrt(variance(x) + 1e-3) * weights(x, {8});
         return x * gain + (-mean(x) * gain + weights(x, {1, 1, 1, 8}, 8));
       }},
      {"LayerNorm",
       [](Value x) {
         const Value spread = relu(mean(x * x) - power(mean(x), 2));
         return (x - mean(x)) * (rsqrt(spread + 1e-6) * weights(x, {8}));
       }},
      {"LayerNorm",
       [](Value x) { return weights(x, {8}) * (x * power(mean(x * x) + 1e-6, -0.5)); }},
      {"LayerNorm",
       [](Value x) {
         return standardize(unsqueeze(x, {0, 5}), {0, 4, 5}, 1e-3);
       }},
      {"LayerNorm Transpose",
       [](Value x) {
         return standardize(to_channels_first(x), {1}, 1e-3) * weights(x, {8, 1, 1});
       }},
      {"multiply Reduce add rsqrt multiply",
       [](Value x) { return x * rsqrt(mean(x * x, 1) + 1e-6); }},
      {"Softmax",
       [](Value x) {
         const Value grown = map(Function::exp, x - reduce(Reduction::max, x, {1}, true));
         return grown / reduce(Reduction::sum, grown, {1}, true);
       }},
  });
}

// x is [batch, steps, heads, depth] here.
Value by_head(Value x) { return transpose(x, {0, 2, 1, 3}); }
Value scores(Value x) { return matmul(by_head(x), transpose(tanh(x), {0, 2, 3, 1})); }
Value mix(Value attention, Value x) { return by_head(matmul(attention, by_head(x))); }
// [queries, keys], with one query that may see nothing.
Value allowed(Value x) {
  return greater(weights(x, {3, 3}) * x.builder().constant(Tensor::of<float>({3, 1}, {1, 0, 1})),
                 0);
}

TEST(Recover, Attention) {
  check({
      {"tanh Attention", [](Value x) { return mix(softmax(scores(x) / 2.83), x); }},
      {"tanh Attention",
       [](Value x) { return mix(softmax((scores(x) + weights(x, {3})) * 0.3), x); }},
      {"tanh Attention",
       [](Value x) { return mix(softmax(select(allowed(x), scores(x), -1e9)), x); }},
      {"tanh Attention",
       [](Value x) { return mix(softmax(scores(x) + select(allowed(x), 0, -3.4028234e38)), x); }},
      {"tanh Attention select",
       [](Value x) {
         const Value shares = softmax(scores(x) + select(allowed(x), 0, -INFINITY));
         return mix(select(not_equal(shares, shares), 0, shares), x);
       }},
      {"tanh Attention",
       [](Value x) {
         const Value products = import::einsum("aecd,abcd->acbe", {tanh(x), x * 0.35});
         return import::einsum("acbe,aecd->abcd", {softmax(products), x});
       }},
      {"Attention",
       [](Value x) {
         const Value rows = merge_axes(x, 0, 2);
         return matmul(softmax(matmul(rows, transpose(rows, {0, 2, 1})) * 0.1), rows);
       }},
      // Keys that the whole batch shares, and a softmax over the queries.
      {"MatMul Softmax MatMul",
       [](Value x) {
         return matmul(softmax(matmul(x, weights(x, {8, 4}))), weights(x, {4, 6}));
       }},
      {"MatMul Softmax MatMul",
       [](Value x) {
         return matmul(softmax(matmul(x, transpose(x, {0, 1, 3, 2})), 2), x);
       }},
  });
}

TEST(Recover, AttentionNeedsNoSquareMask) {
  const Types inputs = {{DType::float32, Shape{1, 64, 2, 4}}, {DType::int64, Shape{1, 64}}};
  const Graph graph = build_graph(inputs, [](const Values& in) {
    const Value square =
        broadcast(unsqueeze(in[1], {1, 2}), in[1].builder().integers({1, 1, 64, 64}));
    return Values{mix(softmax(scores(in[0]) + (1 - cast(square, DType::float32)) * -1e4), in[0])};
  });
  for (const ValueInfo& value : passes::optimize(graph, cpu::evaluate).values) {
    EXPECT_LT(value.type.shape->count(), 64 * 64);
  }
  Random random(3);
  expect_unchanged(graph,
                   {random.tensor({1, 64, 2, 4}), random.tensor({1, 64}, DType::int64, 0, 1)});
}

Value block_indices(Value x, std::initializer_list<int64_t> coordinates) {
  return x.builder().constant(Tensor::of<int64_t>({1, 2, 2}, coordinates));
}

TEST(Recover, IndexingAndEpilogues) {
  check({
      {"Cast Cast minimum less select Gather",
       [](Value x) {
         Builder& builder = x.builder();
         const Value rows = import::one_hot(cast(x, DType::int32), builder.integers({3}),
                                            builder.scalar(DType::float32, 1),
                                            builder.scalar(DType::float32, 0), -1);
         return tanh(matmul(reshape(rows, {-1, 3}), weights(x, {3, 4})) + weights(x, {4}));
       }},
      {"Slice Slice DynamicUpdate",
       [](Value x) {
         return apply(op::ScatterNd{},
                      {x, block_indices(x, {1, 1, 1, 2}), slice(slice(x, 0, 0, 1), 1, 0, 2)});
       }},
      {"Slice Slice ScatterNd",
       [](Value x) {
         return apply(op::ScatterNd{},
                      {x, block_indices(x, {1, 0, 1, 2}), slice(slice(x, 0, 0, 1), 1, 0, 2)});
       }},
      {"MatMul",
       [](Value x) {
         return relu(import::einsum("abcd,def->abcef", {x, weights(x, {8, 2, 3})}) +
                     weights(x, {2, 3}));
       }},
      {"MatMul",
       [](Value x) {
         return reshape(matmul(merge_axes(x, 0, 3), weights(x, {8, 8})), shape_of(x)) + x;
       }},
      {"MatMul add",
       [](Value x) {
         return split_axis(matmul(x, weights(x, {8, 6})), 3, {2, 3}) + weights(x, {3});
       }},
  });
}

TEST(WidenHalves, CastsOnlyAtTheEdges) {
  const auto layers = [](Value x) {
    const Value kernel = cast(cast(weights(x, {8, 8}), DType::float16), x.dtype());
    return softmax(move_axis(matmul(x * x, kernel), 0, 1) + 1);
  };
  const Tensor x = Random(4).tensor(shape).cast(DType::float16);
  const Tensor expected = run_graph({x.cast(DType::float32)},
                                    [&](const Values& in) { return Values{layers(in[0])}; })[0];
  for (const std::optional<Shape>& declared : {std::optional(shape), std::optional<Shape>()}) {
    const Graph graph = build_graph({{DType::float16, declared}},
                                    [&](const Values& in) { return Values{layers(in[0])}; });
    EXPECT_TRUE(same_bits(LoadedGraph(graph).run({x})[0], expected.cast(DType::float16)));
  }
}

}  // namespace
}  // namespace forerun::testing
