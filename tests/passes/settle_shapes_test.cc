// Arithmetic on free extents that is done once, at load.
#include "passes/settle_shapes.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/movement.h"
#include "unchanged.h"

namespace forerun::testing {
namespace {

constexpr int64_t any = Shape::free;

// x as [extents of two axes, halves, rest], the way that exporters write it.
Value split_heads(Value x, Value measured, int64_t first, int64_t second) {
  Builder& builder = x.builder();
  const auto extent = [&](int64_t axis) {
    return unsqueeze(gather(apply(op::ShapeOf{}, {measured}),
                            builder.scalar(DType::int64, static_cast<double>(axis))),
                     {0});
  };
  return apply(op::Reshape{},
               {x, concat({extent(first), extent(second), builder.integers({2, -1})}, 0)});
}

std::string settled(const Graph& graph) {
  return op_names(passes::settle_shapes(graph, cpu::evaluate));
}

TEST(SettleShapes, AReshapeCopiesTheExtentsThatALayerPassesOn) {
  Random random(1);
  const Graph graph = build_graph({{DType::float32, Shape{any, any, 6}}}, [&](const Values& in) {
    const Value y = matmul(in[0], in[0].builder().constant(random.tensor({6, 8}))) * 2;
    return Values{split_heads(y, in[0], 0, 1)};
  });
  EXPECT_EQ(settled(graph), "MatMul Map Reshape");
  expect_unchanged(graph, {random.tensor({3, 5, 6})});
}

TEST(SettleShapes, OtherExtentsAreComputedOnce) {
  Random random(2);
  const Graph graph = build_graph({{DType::float32, Shape{any, any, 6}}}, [&](const Values& in) {
    return Values{split_heads(in[0], in[0], 1, 0) + split_heads(in[0] * 3, in[0], 1, 0)};
  });
  const std::string names = settled(graph);
  EXPECT_EQ(names.find("Concat"), names.rfind("Concat")) << names;
  EXPECT_NE(names.find("Concat"), std::string::npos) << names;
  expect_unchanged(graph, {random.tensor({3, 5, 6})});
}

TEST(SettleShapes, AnExtentThatMayBeBroadcastIsNotTheSame) {
  Random random(3);
  const Type type{DType::float32, Shape{any, any, 6}};
  const Graph graph = build_graph({type, type}, [&](const Values& in) {
    return Values{split_heads(in[0] + in[1], in[0], 0, 1)};
  });
  expect_unchanged(graph, {random.tensor({1, 5, 6}), random.tensor({3, 5, 6})});
}

}  // namespace
}  // namespace forerun::testing
