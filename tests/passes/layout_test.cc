#include <algorithm>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "import/common/ops/depth_space.h"
#include "passes/pipeline.h"
#include "passes/unchanged.h"

namespace forerun::testing {
namespace {

Value weights(Random& random, Value beside, const Shape& shape) {
  return beside.builder().constant(random.tensor(shape));
}

// As an NCHW format imports one.
Value conv(Random& random, Value x, int64_t outputs) {
  const op::Conv op{{.padding = op::Window::same}};
  const Value kernel = weights(random, x, {3, 3, x.extent(1), outputs});
  return to_channels_first(apply(op, {to_channels_last(x), kernel}));
}

// Grows a graph by random ops. `shadow_` is each value's shape on the inputs that it will be given,
// while the graph itself may have free extents.
class RandomGraph {
 public:
  RandomGraph(uint64_t seed, Value input, const Shape& shape)
      : random_(seed),
        shadow_(cpu::evaluate),
        values_{{input, shadow_.input({DType::float32, shape})}} {}

  Values grow() {
    for (int step = 0; step < 14; ++step) {
      const Pair a = values_[random_.chance(0.8) ? values_.size() - 1 : any_index()];
      const Pair b = values_[any_index()];
      const uint64_t seed = random_.integer(0, INT32_MAX);
      const Shape shape = a.shadow.shape();
      const bool pairs = shape == b.shadow.shape();
      values_.push_back({node(seed, a.real, pairs ? b.real : a.real, shape),
                         node(seed, a.shadow, pairs ? b.shadow : a.shadow, shape)});
    }
    return {values_.back().real, values_[any_index()].real};
  }

 private:
  struct Pair {
    Value real, shadow;
  };

  size_t any_index() { return random_.integer(0, std::ssize(values_) - 1); }

  static Value node(uint64_t seed, Value x, Value other, const Shape& shape) {
    Random random(seed);
    Builder& builder = x.builder();
    const int rank = shape.rank();
    const int axis = static_cast<int>(random.integer(0, rank - 1));
    const int64_t extent = shape[axis];
    Ints list(rank);
    const auto along_axis = [&](int64_t amount, int64_t elsewhere) {
      list.assign(rank, elsewhere);
      list[axis] = amount;
      return list;
    };
    const bool may_grow = shape.count() < 2000 && rank < 6;
    switch (random.integer(0, may_grow ? 21 : 14)) {
      case 0: return x + other;
      case 1: return map(Function::tanh, x) * other;
      case 2: return x * weights(random, x, shape.slice(axis, rank));
      case 3: return softmax(x, axis - rank);
      case 4: return reduce(Reduction::mean, x, {axis}, rank == 1 || random.chance());
      case 5: return slice(x, axis, -1, to_front, -2);
      case 6: return rank > 1 ? pick(x, axis, extent / 2) : x;
      case 7: return axis + 1 < rank ? merge_axes(x, axis, axis + 2) : x;
      case 8: return apply(op::Accumulate{.axis = axis}, {x});
      case 9: return x - reduce(Reduction::max, other, {0, axis}, true);
      case 10:
        return cast(apply(op::ArgReduce{.axis = axis, .keep_axis = rank == 1},
                          {map(Function::floor, x * 0)}),
                    DType::float32) +
               1;
      case 11: return rank > 1 ? matmul(x, weights(random, x, {shape.back(), 3})) : x;
      case 15: return concat({x, other}, axis);
      case 16: return pad(x, along_axis(1, 0), Ints(rank, 0), op::Pad::edge);
      case 17: return extent % 2 == 0 ? split_axis(x, axis, {2, -1}) : unsqueeze(x, {axis + 1});
      case 18: return gather(x, reshape(builder.integers({0, -1, 0, extent / 2}), {2, 2}), axis);
      case 19: return apply(op::Tile{}, {x, builder.integers(along_axis(2, 1))});
      case 20: return broadcast(reduce(Reduction::min, x, {axis}, true), shape_of(other));
      case 21:
        return rank == 4 ? to_channels_first(apply(
                               op::Pool{.taps = {2, 2}, .window = {.padding = op::Window::same}},
                               {to_channels_last(x)}))
                         : unsqueeze(x, {axis});
      default:
        std::iota(list.begin(), list.end(), 0);
        for (int last = rank - 1; last > 0; --last)
          std::swap(list[last], list[random.integer(0, last)]);
        return transpose(x, list);
    }
  }

  Random random_;
  Builder shadow_;
  std::vector<Pair> values_;
};

TEST(Layout, LeavesRandomGraphsUnchanged) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Shape shape, declared;
    for (int axis = 0; axis < 4; ++axis) {
      shape.push_back(random.pick({1, 2, 3, 4, 6}));
      declared.push_back(random.chance(0.2) ? Shape::free : shape.back());
    }
    const Graph graph = build_graph({{DType::float32, declared}}, [&](const Values& in) {
      return RandomGraph(seed, in[0], shape).grow();
    });
    ASSERT_NO_FATAL_FAILURE(expect_unchanged(graph, {random.tensor(shape)}, 1e-4));
  }
}

struct Network {
  const char* name;
  Value (*middle)(Random&, Value);  // Between two convolutions, on [2, 8, 6, 4].
};

Value quantized(Random& random, Value x) {
  const Value scale = x.builder().constant(random.tensor({8, 1, 1}, DType::float32, 1, 2));
  const Value zero = x.builder().constant(random.tensor({8, 1, 1}, DType::int8, -3, 3));
  const Value coarse = map(Function::floor, x * 0) + 5;
  return apply(op::Dequantize{}, {apply(op::Quantize{}, {coarse, scale, zero}), scale, zero}) * x;
}

const Network networks[] = {
    {"residual", [](Random& r, Value x) { return relu(conv(r, x, 8) + x); }},
    {"per channel",
     [](Random& r, Value x) {
       return map(Function::prelu, x, weights(r, x, {8, 1, 1}));
     }},
    {"squeeze and excite",
     [](Random& r, Value x) {
       const Value gate = matmul(reduce(Reduction::mean, x, {2, 3}), weights(r, x, {8, 8}));
       return x * unsqueeze(sigmoid(gate), {2, 3});
     }},
    {"split and join",
     [](Random& r, Value x) {
       return concat({slice(x, 1, 0, 3), conv(r, slice(x, 1, 3, 8), 5)}, 1);
     }},
    {"reflect",
     [](Random&, Value x) {
       return pad(x, {0, 0, 1, 2}, {0, 0, 2, 1}, op::Pad::reflect);
     }},
    {"softmax", [](Random&, Value x) { return softmax(x, 1); }},
    {"instance norm",
     [](Random&, Value x) {
       return standardize(x, {2, 3}, 1e-3);
     }},
    {"group norm",
     [](Random&, Value x) {
       return merge_axes(standardize(split_axis(x, 1, {2, 4}), {2, 3, 4}, 1e-3), 1, 3);
     }},
    {"quantised", quantized},
    {"flattened pixels",
     [](Random&, Value x) { return reshape(sigmoid(merge_axes(x, 2)), shape_of(x)); }},
};

// The transposes that a run makes, of a convolution, then `middle`, then another convolution.
int64_t count_transposes(Value (*middle)(Random&, Value), const Shape& declared) {
  Random random(1);
  const Graph graph = build_graph({{DType::float32, declared}}, [&](const Values& in) {
    return Values{relu(conv(random, middle(random, conv(random, in[0], 8)), 3))};
  });
  const std::vector<Tensor> inputs = {random.tensor({2, 3, 6, 4})};
  expect_unchanged(graph, inputs);
  Profile profile;
  LoadedGraph(graph).run(inputs, &profile);
  return std::count_if(profile.begin(), profile.end(),
                       [](const StepTime& step) { return step.op == "Transpose"; });
}

const Shape declared_shapes[] = {
    {2, 3, 6, 4}, {Shape::free, 3, 6, 4}, {Shape::free, 3, Shape::free, Shape::free}};

TEST(Layout, KeepsOneTransposeAtEachEnd) {
  for (const Network& network : networks) {
    for (const Shape& declared : declared_shapes) {
      EXPECT_EQ(count_transposes(network.middle, declared), 2)
          << network.name << to_string(declared);
    }
  }
}

// These move elements by their nature, and need no more than the one transpose that does so.
TEST(Layout, ShufflesInPlace) {
  const auto channels = [](Random&, Value x) {
    return merge_axes(transpose(split_axis(x, 1, {2, 4}), {0, 2, 1, 3, 4}), 1, 3);
  };
  const auto pixels = [](Random&, Value x) {
    const Value blocks = transpose(split_axis(x, 1, {2, 2, 2}), {0, 1, 4, 2, 5, 3});
    return merge_axes(merge_axes(blocks, 4), 2, 4);
  };
  const auto blocks = [](Random&, Value x) {
    return to_channels_first(import::space_to_depth(to_channels_last(x), 2));
  };
  for (const Shape& declared : declared_shapes) {
    EXPECT_EQ(count_transposes(channels, declared), 3) << to_string(declared);
    EXPECT_EQ(count_transposes(pixels, declared), 3) << to_string(declared);
    EXPECT_EQ(count_transposes(blocks, declared), 3) << to_string(declared);
  }
}

TEST(Layout, FoldsTransposesIntoProducts) {
  const Graph graph = build_graph(
      {{DType::float32, Shape{2, 5, 3}}, {DType::float32, Shape{4, 5}}}, [](const Values& in) {
        return Values{matmul(transpose(in[0], {0, 2, 1}), transpose(in[1], {1, 0}))};
      });
  EXPECT_EQ(op_names(passes::optimize(graph, cpu::evaluate)), "MatMul");
  Random random(2);
  expect_unchanged(graph, {random.tensor({2, 5, 3}), random.tensor({4, 5})});
}

}  // namespace
}  // namespace forerun::testing
