// Ops' fields, checks, and the passes that shape a load.

#include "backends/cpu/backend.h"
#include "core/budget.h"
#include "forerun/run_options.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "passes/costly_constants.h"
#include "passes/shared_weights.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using ::testing::IsSubstring;

const Type any_vector{DType::float32, Shape{Shape::free}};
const Type one_integer{DType::int64, Shape{1}};

Tensor integer(int64_t value) { return Tensor::of<int64_t>({1}, {value}); }

TEST(Fields, PrintAnOpAndTellItFromOthers) {
  const op::Conv conv{{{2, 1}, {}, op::Window::same}, 4, Function::relu()};
  EXPECT_EQ(to_string(Op(conv)),
            "Conv<window=(strides=[2, 1], dilations=[], padding=same, pads_before=[], "
            "pads_after=[]), groups=4, activation=clamp(0, inf)>");
  EXPECT_EQ(to_string(Op(op::ShapeOf{})), "ShapeOf");
  Ints axes(20, 1);
  const Op first = op::Squeeze{axes};
  EXPECT_EQ(identity_of(first), identity_of(op::Squeeze{axes}));
  axes.back() = 2;
  EXPECT_NE(identity_of(first), identity_of(op::Squeeze{axes}));
  const Op custom = op::Custom{}, another = op::Custom{};
  EXPECT_NE(identity_of(custom), identity_of(another));
}

TEST(Check, FailsOnlyTheRunsThatBreakIt) {
  const LoadedGraph graph(build_graph({any_vector}, [](const Values& in) -> Values {
    const Value x = check(in[0], less(shape_of(in[0]), 3), "too long");
    return {check(-x, greater(reduce_all(Reduction::min, x), 0), "not positive")};
  }));
  EXPECT_EQ(error_of([&] { graph.run({Tensor::of<float>({3}, {1, 2, 3})}); }), "too long");
  EXPECT_EQ(error_of([&] { graph.run({Tensor::of<float>({2}, {1, -2})}); }), "not positive");
  EXPECT_TRUE(is_close(graph.run({Tensor::of<float>({2}, {1, 2})})[0], {-1, -2}, 0));
}

TEST(Range, CountsIntegersExactly) {
  constexpr int64_t far = (int64_t{1} << 60) + 1;
  const auto range = [](int64_t start, int64_t limit, int64_t step) {
    return run_graph({integer(start), integer(limit), integer(step)},
                     [](const Values& in) -> Values { return {apply(op::Range{}, in)}; })[0];
  };
  EXPECT_TRUE(same_bits(range(far, far + 3, 1), Tensor::of<int64_t>({3}, {far, far + 1, far + 2})));
  EXPECT_TRUE(same_bits(range(far, far - 3, -2), Tensor::of<int64_t>({2}, {far, far - 2})));
  EXPECT_EQ(range(INT64_MIN, INT64_MAX, INT64_MAX).count(), 3);
  EXPECT_EQ(range(far, far - 1, 2).count(), 0);
}

TEST(Windows, MustFitTheirInput) {
  const auto pooled = [](int64_t length) {
    return run_graph({Tensor::zeros(DType::float32, {1, length, 1})},
                     [](const Values& in) -> Values {
                       return {apply(op::Pool{.taps = {3}, .window = {{3}}}, in)};
                     })[0];
  };
  EXPECT_EQ(pooled(3).count(), 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "does not fit", error_of([&] { pooled(2); }));
}

TEST(Slices, AtAnOffsetFromDataFollowPython) {
  const Graph graph =
      build_graph({{DType::float32, Shape{2, Shape::free}}, one_integer, one_integer},
                  [](const Values& in) -> Values { return {slice(in[0], -1, in[1], in[2])}; });
  const LoadedGraph loaded(graph);
  const Tensor x = Random(1).tensor({2, 4});
  const Ints bounds{INT64_MIN, -5, -4, -1, 0, 1, 3, 4, 5, INT64_MAX};
  for (const int64_t start : bounds) {
    for (const int64_t end : bounds) {
      const auto place = [](int64_t bound) {
        return std::clamp<int64_t>(bound < 0 ? bound + 4 : bound, 0, 4);
      };
      EXPECT_TRUE(same_bits(loaded.run({x, integer(start), integer(end)})[0],
                            x.slice(1, place(start), place(end)).contiguous()));
    }
  }
}

TEST(Slices, InALoopNeedNoPlanForEachTurn) {
  constexpr int64_t length = 17'000;  // More than the plans that a run may make.
  const LoadedGraph graph(build_graph({any_vector}, [](const Values& in) {
    Builder& builder = in[0].builder();
    return while_loop(
        {builder.integers({0}), builder.constant(Tensor::of<float>({1}, {0}))},
        [&](const Values& now) { return less(now[0], shape_of(in[0])); },
        [&](const Values& now) -> Values {
          return {now[0] + 1, now[1] + slice(in[0], 0, now[0], now[0] + 1)};
        });
  }));
  const Tensor x = Random(2).tensor({length}, DType::int32, -9, 9).cast(DType::float32);
  const std::vector<double> numbers = doubles(x);
  EXPECT_TRUE(
      is_close(graph.run({x})[1], {std::accumulate(numbers.begin(), numbers.end(), 0.0)}, 0));
}

TEST(Constants, ThatCostTooMuchAreComputedInTheRun) {
  const Tensor square = Random(3).tensor({80, 80}), x = Random(4).tensor({80, 80});
  const Graph graph = build_graph({Type::of(x)}, [&](const Values& in) -> Values {
    const Value constant = in[0].builder().constant(square);
    return {in[0] + matmul(-constant, constant)};
  });
  Budget budget;
  EXPECT_EQ(op_names(passes::postpone_costly_constants(graph, {cpu::evaluate, &budget})),
            "Map MatMul Map");
  budget.spend_on_constants(budget.constant_units_left() - 1e5);
  const Graph postponed = passes::postpone_costly_constants(graph, {cpu::evaluate, &budget});
  EXPECT_EQ(op_names(postponed), "Map AtRunTime AtRunTime MatMul Map");
  EXPECT_TRUE(
      is_close(LoadedGraph(postponed).run({x})[0], doubles(LoadedGraph(graph).run({x})[0])));
}

TEST(Signatures, HoldAWeightOnce) {
  const Tensor weights = Random(5).tensor({100, 100});
  const auto signature = [&](int64_t rows) {
    return build_graph({{DType::float32, Shape{rows, 100}}}, [&](const Values& in) -> Values {
      return {matmul(in[0], -in[0].builder().constant(weights.clone()))};
    });
  };
  Devices devices({});
  const std::vector<Graph> graphs =
      passes::with_shared_weights({signature(1), signature(3)}, cpu::evaluate, [&](Graph whole) {
        Graph prepared = devices.prepare(std::move(whole), cpu::evaluate);
        EXPECT_EQ(op_names(prepared), "PackedWeights MatMul MatMul");
        return prepared;
      });
  const Tensor x = Random(6).tensor({3, 100});
  Tensor result;
  forerun::Run run;
  make_executable(graphs[1], devices)->run(std::array{Stage::Input{&x}}, std::array{&result}, run);
  EXPECT_TRUE(same_bits(result, LoadedGraph(signature(3), {}).run({x})[0]));
}

TEST(Seeds, RepeatOnlyWhereOneIsGiven) {
  const auto draws = [](std::optional<uint64_t> given, std::optional<uint64_t> own) {
    Seeds seeds{given};
    const RunOptions options;
    forerun::Run run(Workers(), options, seeds);
    return std::array{run.next_seed(own), run.next_seed(own)};
  };
  EXPECT_NE(draws({}, {}), draws({}, {}));
  EXPECT_EQ(draws(0, {}), draws(0, {}));
  EXPECT_EQ(draws({}, 7), draws({}, 7));
  EXPECT_NE(draws(1, 7), draws(2, 7));
  EXPECT_NE(draws(1, {})[0], draws(1, {})[1]);
}

TEST(Ranks, GoUpToTwelve) {
  const Tensor x = Random(7).tensor(Shape::filled(Shape::max_rank, 2));
  const Ints order{11, 0, 10, 1, 9, 2, 8, 3, 7, 4, 6, 5};
  const std::vector<Tensor> results = run_graph({x}, [&](const Values& in) -> Values {
    const Value turned = transpose(in[0], order);
    return {reduce(Reduction::sum, turned * slice(in[0], 9, 1, 2), {0, 8, 11}, true)};
  });
  Shape kept = x.shape();
  kept[0] = kept[8] = kept[11] = 1;
  std::vector<double> expected(kept.count());
  const Tensor turned = x.permute(Shape(order));
  for_each_index(x.shape(), [&](const Shape& index) {
    Shape other = index, place = index;
    other[9] = 1;
    place[0] = place[8] = place[11] = 0;
    expected[flat_index(kept, place)] += turned.at<float>(index) * x.at<float>(other);
  });
  EXPECT_TRUE(is_close(results[0], expected));
}

}  // namespace
}  // namespace forerun::testing
