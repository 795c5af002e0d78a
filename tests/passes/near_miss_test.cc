// Graphs that look like what a pass rewrites, but differ in a way that bears on the result.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "passes/pipeline.h"
#include "passes/unchanged.h"

namespace forerun::testing {
namespace {

Value weights(Value x, const Shape& shape, uint64_t seed) {
  return x.builder().constant(Random(seed).tensor(shape));
}

Value filled(Value x, const Shape& shape, double number) {
  return x.builder().constant(Random(1).tensor(shape, DType::float32, number, number));
}

void check(Value (*build)(Value x)) {
  const Tensor x = Random(1).tensor({3, 4}, DType::float32, -3, 3);
  const auto outputs = [&](const Values& in) { return Values{build(in[0])}; };
  for (const Shape& declared : {x.shape(), Shape{Shape::free, 4}}) {
    EXPECT_NO_THROW(expect_unchanged(build_graph({{DType::float32, declared}}, outputs), {x}));
  }
}

TEST(NearMiss, ANumberThatRaisesTheRank) {
  check([](Value x) {
    const Value spread = reduce(Reduction::mean, x * x, {-1}, true);
    return x * power(spread, filled(x, {1, 1, 1}, -0.5));
  });
  check([](Value x) {
    const Value hot = equal(cast(slice(x, 1, 0, 1), DType::int64), x.builder().integers({0, 1, 2}));
    return matmul(select(hot, filled(x, {1, 1, 1}, 1), 0), weights(x, {3, 2}, 1));
  });
}

TEST(NearMiss, AGateWithNoSlope) {
  check([](Value x) { return x * map({Function::hard_sigmoid, 0, 0.3F}, x); });
}

// The first key is padding, so that the two masks together leave the first query nothing to see.
Value causal(Value x) {
  return x.builder().constant(
      Tensor::of<float>({3, 3}, {1, 0, 0, 1, 1, 0, 1, 1, 1}).cast(DType::boolean));
}
Value padding(Value x) { return x.builder().constant(Tensor::of<float>({3}, {-1e9F, 0, 0})); }
Value scores(Value x) { return matmul(x, transpose(x, {1, 0})) * 0.1; }

TEST(NearMiss, AHiddenScoreThatTiesWithAnAddedMask) {
  check(
      [](Value x) { return matmul(softmax(select(causal(x), scores(x), -1e9) + padding(x)), x); });
  check(
      [](Value x) { return matmul(softmax(select(causal(x), scores(x) + padding(x), -1e9)), x); });
}

// Gives the next state from one step [rows, 4] of a sequence.
using Step = Values (*)(Value x, const Values& state);

Value gate(Value x, Value hidden, uint64_t seed) {
  return sigmoid(matmul(x, weights(x, {4, 2}, seed)) +
                 matmul(hidden, weights(x, {2, 2}, seed + 10)));
}

Values simple(Value x, const Values& state) { return {gate(x, state[0], 1)}; }

Values lstm(Value x, const Values& state) {
  const Value cell = gate(x, state[0], 1) * state[1] + gate(x, state[0], 2) * gate(x, state[0], 3);
  return {gate(x, state[0], 4) * map(Function::tanh, cell), cell};
}

Values gru(Value x, Value hidden, Value one) {
  const Value update = gate(x, hidden, 1);
  return {update * hidden + (one - update) * gate(x, gate(x, hidden, 2) * hidden, 3)};
}

// Runs the steps written out and as a loop, with fixed rows and free ones. Gives the ops that the
// last loop becomes.
std::string check_steps(int64_t turns, int64_t rows, const std::vector<Shape>& shapes, Step step) {
  Random random(2);
  std::vector<Tensor> inputs{random.tensor({turns, rows, 4})};
  for (const Shape& shape : shapes) inputs.push_back(random.tensor(shape));
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  const auto written_out = [&](const Values& in) {
    Values state(in.begin() + 1, in.end());
    for (int64_t turn = 0; turn < turns; ++turn) state = step(pick(in[0], 0, turn), state);
    return state;
  };
  const auto looped = [&](const Values& in) {
    Values variables(in.begin() + 1, in.end());
    variables.push_back(in[0].builder().scalar(DType::int64, 0));
    variables = while_loop(
        variables, [&](const Values& now) { return less(now.back(), extent_of(in[0], 0)); },
        [&](const Values& now) {
          Values next = step(gather(in[0], now.back()), now);
          next.push_back(now.back() + 1);
          return next;
        });
    variables.pop_back();
    return variables;
  };
  const std::vector<Tensor> expected = run_without_passes(build_graph(types, written_out), inputs);
  const auto expect_same = [&](const Graph& graph) {
    const std::vector<Tensor> got = LoadedGraph(graph).run(inputs);
    for (size_t index = 0; index < got.size(); ++index) {
      EXPECT_EQ(got[index].shape(), expected[index].shape());
      EXPECT_TRUE(is_close(got[index], doubles(expected[index])));
    }
  };
  std::string ops;
  for (const bool free_rows : {false, true}) {
    for (size_t index = 0; free_rows && index < types.size(); ++index) {
      if (Shape& shape = *types[index].shape; shape.rank() > 1)
        shape[shape.rank() - 2] = Shape::free;
    }
    (*types[0].shape)[0] = turns;
    expect_same(build_graph(types, written_out));
    (*types[0].shape)[0] = Shape::free;
    const Graph loop = build_graph(types, looped);
    expect_same(loop);
    ops = op_names(passes::optimize(loop, cpu::evaluate));
  }
  return ops;
}

TEST(Cells, AreRecoveredFromLoopsOfAnyLength) {
  const Step plain_gru = [](Value x, const Values& state) {
    return gru(x, state[0], filled(x, {}, 1));
  };
  for (const int64_t turns : {0, 1, 4}) {
    for (const std::string& ops :
         {check_steps(turns, 3, {{3, 2}}, simple), check_steps(turns, 3, {{3, 2}}, plain_gru),
          check_steps(turns, 3, {{3, 2}, {3, 2}}, lstm)}) {
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, "Recurrent", ops);
    }
  }
}

TEST(Cells, MayShareOneInputAmongAllRows) {
  check_steps(4, 1, {{3, 2}}, simple);
  check_steps(4, 1, {{1, 2}, {3, 2}}, lstm);
}

TEST(Cells, MayShareOneFirstStateAmongAllRows) {
  for (const int64_t turns : {0, 4}) check_steps(turns, 3, {{1, 2}, {1, 2}}, lstm);
}

TEST(Cells, MayBroadcastByAFactorOfOnes) {
  check_steps(4, 1, {{1, 2}}, [](Value x, const Values& state) {
    return simple(x * filled(x, {3, 4}, 1), state);
  });
  check_steps(4, 1, {{1, 2}, {3, 4}}, [](Value x, const Values& state) {
    return Values{simple(x * full_like(state[1], 1), state)[0], state[1]};
  });
}

TEST(Cells, AreRecoveredThroughWhatIsLeftOfDropout) {
  const Step step = [](Value x, const Values& state) {
    return simple(x * full_like(x, 1), {state[0] * full_like(state[0], 1)});
  };
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "Recurrent", check_steps(4, 3, {{3, 2}}, step));
}

TEST(Loops, DoNoWorkWithoutATurn) {
  const Types types{{DType::int64, Shape{}},
                    {DType::float32, Shape{Shape::free}},
                    {DType::float32, Shape{Shape::free}}};
  const LoadedGraph graph(build_graph(types, [](const Values& in) {
    return while_loop(
        {in[0], in[1]}, [](const Values& now) { return greater(now[0], 0); },
        [&](const Values& now) {
          return Values{now[0] - 1, now[1] * (in[1] + in[2])};
        });
  }));
  const Tensor x = Tensor::of<float>({2}, {1, 2});
  const auto result = [&](double turns, const Tensor& other) {
    return doubles(graph.run({scalar_tensor(DType::int64, turns), x, other})[1]);
  };
  EXPECT_EQ(result(0, Tensor::of<float>({3}, {1, 2, 3})), doubles(x));
  EXPECT_EQ(result(2, x), (std::vector<double>{4, 32}));
}

TEST(Cells, MayRaiseTheRank) {
  check_steps(4, 3, {{3, 2}}, [](Value x, const Values& state) {
    return gru(x, state[0], filled(x, {1, 1, 1}, 1));
  });
  check_steps(4, 3, {{3, 2}, {2, 3, 2}}, lstm);
}

TEST(Cells, MayKeepAnOutputThatStartsWithAnotherShape) {
  for (const int64_t turns : {0, 4}) {
    for (const Shape& placeholder : {Shape{}, Shape{0}, Shape{3, 5}, Shape{1, 2}, Shape{5, 2}}) {
      check_steps(turns, 3, {{3, 2}, placeholder}, [](Value x, const Values& state) {
        const Value hidden = gate(x, state[0], 1);
        return Values{hidden, -hidden};
      });
    }
  }
}

}  // namespace
}  // namespace forerun::testing
