// Binding, shapes that depend on data, branches, loops and lists.

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

const Type any_vector{DType::float32, Shape{Shape::free}};
const Type one_integer{DType::int64, Shape{}};

Tensor floats(std::initializer_list<float> values) {
  return Tensor::of({std::ssize(values)}, values);
}
Tensor integer(int64_t value) { return Tensor::of<int64_t>({}, {value}); }

TEST(Stages, FollowShapesThatDependOnData) {
  const LoadedGraph graph(build_graph({any_vector}, [](const Values& in) -> Values {
    const Value positive = gather(in[0], squeeze(nonzero(greater(in[0], 0)), {1}));
    return {positive * cast(shape_of(positive), DType::float32)};
  }));
  EXPECT_TRUE(same_bits(graph.run({floats({1, -2, 3, 4})})[0], floats({3, 9, 12})));
  EXPECT_TRUE(same_bits(graph.run({floats({-1, 2, -3, -4})})[0], floats({2})));
  EXPECT_EQ(graph.run({floats({-1})})[0].shape(), Shape{0});
}

TEST(Stages, RefuseToSplitAFreeAxisUnevenly) {
  const LoadedGraph graph(
      build_graph({any_vector}, [](const Values& in) { return split(in[0], 0, 2); }));
  EXPECT_TRUE(same_bits(graph.run({floats({1, 2, 3, 4})})[1], floats({3, 4})));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "cannot be reshaped", error_of([&] {
                        graph.run({floats({1, 2, 3})});
                      }));
}

TEST(Stages, CarryPackedWeightsIntoALaterSegment) {
  const LoadedGraph graph(build_graph({any_vector, one_integer}, [](const Values& in) -> Values {
    Builder& builder = in[0].builder();
    const Value rows = reshape(slice(in[0], 0, builder.integers({0}), in[1] * 2), Ints{-1, 2});
    return {matmul(rows, builder.constant(floats({1, 10})))};
  }));
  EXPECT_TRUE(same_bits(graph.run({floats({1, 2, 3, 4, 5}), integer(2)})[0], floats({21, 43})));
  EXPECT_TRUE(same_bits(graph.run({floats({1, 2, 3, 4, 5}), integer(1)})[0], floats({21})));
}

TEST(Stages, BindABranchOnlyWhenItIsTaken) {
  const LoadedGraph graph(build_graph({any_vector, one_integer}, [](const Values& in) {
    return if_else(
        greater(in[1], 0),
        [&]() -> Values {
          return {reshape(in[0], Ints{2, 2})};
        },
        [&]() -> Values { return {-in[0]}; });
  }));
  EXPECT_TRUE(same_bits(graph.run({floats({1, 2, 3}), integer(0)})[0], floats({-1, -2, -3})));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "cannot be reshaped to [2, 2]", error_of([&] {
                        graph.run({floats({1, 2, 3}), integer(1)});
                      }));
  EXPECT_EQ(graph.run({floats({1, 2, 3, 4}), integer(1)})[0].shape(), (Shape{2, 2}));
}

TEST(Stages, RunLoopsWhoseVariablesGrowOrSwap) {
  const LoadedGraph graph(build_graph({any_vector, one_integer}, [](const Values& in) {
    Builder& builder = in[0].builder();
    const Value list = apply(op::ListReserve{}, {builder.scalar(DType::int64, 1)});
    return while_loop(
        {builder.scalar(DType::int64, 0), in[0], in[0] * 2, list, in[0]},
        [&](const Values& now) { return less(now[0], in[1]); },
        [&](const Values& now) -> Values {
          return {now[0] + 1, now[2], now[1], apply(op::ListSet{}, {now[3], now[0], now[1]}),
                  concat({now[4], in[0]}, 0)};
        });
  }));
  const std::vector<Tensor> got = graph.run({floats({1, 2}), integer(3)});
  EXPECT_TRUE(same_bits(got[1], floats({2, 4})));
  EXPECT_TRUE(same_bits(got[3], Tensor::of<float>({3, 2}, {1, 2, 2, 4, 1, 2})));
  EXPECT_TRUE(same_bits(got[4], floats({1, 2, 1, 2, 1, 2, 1, 2})));
  EXPECT_TRUE(same_bits(graph.run({floats({5}), integer(0)})[2], floats({10})));
}

TEST(Stages, CopyAListThatIsStillRead) {
  const Tensor list = Tensor::of<float>({2, 1}, {1, 2});
  const std::vector<Tensor> got = run_graph({list, floats({7})}, [](const Values& in) -> Values {
    const Value own = in[0] * 2, zero = in[0].builder().scalar(DType::int64, 0);
    return {apply(op::ListSet{}, {own, zero, in[1]}), own,
            apply(op::ListSet{}, {in[0], zero, in[1]})};
  });
  EXPECT_TRUE(is_close(got[0], {7, 4}));
  EXPECT_TRUE(is_close(got[1], {2, 4}));
  EXPECT_TRUE(is_close(got[2], {7, 2}));
  EXPECT_TRUE(is_close(list, {1, 2}));
}

TEST(Stages, ExpandDeferredNodesOnBinding) {
  const LoadedGraph graph(
      build_graph({{DType::float32}, one_integer}, [](const Values& in) -> Values {
        return {defer({in[0]}, {in[1]}, [](const Values& known) {
          return reduce(Reduction::sum, known[0], known[1].integers());
        })};
      }));
  const Tensor x = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(same_bits(graph.run({x, integer(0)})[0], floats({4, 6})));
  EXPECT_TRUE(same_bits(graph.run({x, integer(1)})[0], floats({3, 7})));
}

TEST(Stages, TakeAChannelsLastTensorWithoutATranspose) {
  Random random(1);
  const Tensor stored = random.tensor({1, 5, 6, 3}), weights = random.tensor({2, 2, 3, 4});
  const Tensor x = stored.view({1, 3, 5, 6}, {90, 1, 18, 3});
  const LoadedGraph graph(build_graph({Type::of(x)}, [&](const Values& in) -> Values {
    return {apply(op::Conv{}, {to_channels_last(in[0]), in[0].builder().constant(weights)})};
  }));
  Profile profile;
  EXPECT_TRUE(same_bits(graph.run({x}, &profile)[0], graph.run({x.contiguous()})[0]));
  EXPECT_EQ(profile.size(), 1U);
}

TEST(Builder, KeepsTheKnownExtentsOfAShape) {
  const Graph graph =
      build_graph({{DType::float32, Shape{Shape::free, 4, 6}}}, [](const Values& in) -> Values {
        return {merge_axes(in[0], 1), split_axis(in[0], -1, {2, -1}), reshape(in[0], Ints{0, -1})};
      });
  EXPECT_EQ(to_string(graph.type(graph.outputs[0])), "float32 [?, 24]");
  EXPECT_EQ(to_string(graph.type(graph.outputs[1])), "float32 [?, 4, 2, 3]");
  EXPECT_EQ(to_string(graph.type(graph.outputs[2])), "float32 [?, 24]");
}

}  // namespace
}  // namespace forerun::testing
