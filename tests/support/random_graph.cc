#include "support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/backend.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/reduction.h"
#include "graph/ops/spatial.h"
#include "graph/recurrent.h"
#include "graph/rewrite.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr int64_t most_elements = 20'000;
constexpr int most_steps = 16;

class Drawer {
 public:
  Drawer(std::span<const uint8_t> choices, Variety variety)
      : choices_(choices), wild_(variety == Variety::wild) {}

  RandomGraph draw() {
    Shape shape;
    for (int64_t rank = one_of({4, 4, 4, 3, 3, 2, 1, 5}); rank > 0; --rank)
      shape.push_back(extent());
    while (shape.count() > most_elements) *std::max_element(shape.begin(), shape.end()) /= 2;
    const Tensor input = data(shape);
    pool_ = {builder_.input(Type::of(input))};
    for (int64_t& declared : shape) declared = number(0, 3) == 0 ? Shape::free : declared;

    for (int step = 0; step < most_steps && !choices_.empty(); ++step) add_step();
    const Graph exact = builder_.finish({pool_[0]}, {pool_.back(), pool_[pool_.size() / 2]});
    Builder loose(cpu::evaluate);
    const Values inputs = {loose.input({DType::float32, shape})};
    return {loose.finish(inputs, inline_graph(loose, exact, inputs)), {input}};
  }

 private:
  int64_t number(int64_t lowest, int64_t highest) {
    if (choices_.empty() || highest <= lowest) return lowest;
    const uint8_t byte = choices_.front();
    choices_ = choices_.subspan(1);
    return lowest + byte % (highest - lowest + 1);
  }
  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(number(0, static_cast<int64_t>(last)));
  }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[number(0, std::ssize(options) - 1)];
  }
  bool coin() { return number(0, 1) == 1; }
  int64_t extent() {
    return number(0, 40) == 40 ? 0 : one_of({1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33});
  }
  int64_t axis(Value x) { return number(0, x.rank() - 1); }
  Ints numbers(int64_t count, int64_t lowest, int64_t highest) {
    Ints drawn(std::max<int64_t>(count, 0));
    for (int64_t& each : drawn) each = number(lowest, highest);
    return drawn;
  }

  Tensor data(const Shape& shape) {
    if (shape.count() > most_elements) invalid("the tensor is too large");
    Tensor tensor = random_.tensor(shape);
    if (wild_ && tensor.count() > 0 && number(0, 7) == 7) {
      tensor.values<float>()[number(0, tensor.count() - 1)] =
          one_of({NAN, INFINITY, -INFINITY, 1e-40F, 3e38F});
    }
    return tensor;
  }
  Value weights(const Shape& shape) { return builder_.constant(data(shape)); }
  Value earlier() { return pool_[number(0, std::ssize(pool_) - 1)]; }
  // An earlier value, or a constant that broadcasts to x.
  Value partner(Value x) {
    if (coin()) return earlier();
    Shape shape = x.shape();
    for (int64_t& each : shape) each = number(0, 2) == 0 ? each : 1;
    return cast(weights(shape.slice(static_cast<int>(number(0, x.rank())), x.rank())), x.dtype());
  }

  // A step that the builder refuses is left out.
  void add_step() try {
    const Value x = number(0, 3) == 3 ? earlier() : pool_.back();
    const int64_t family = number(0, wild_ ? 4 : 3);
    const Value y = family == 0   ? arithmetic(x)
                    : family == 1 ? movement(x)
                    : family == 2 ? spatial(x)
                    : family == 3 ? layer(x)
                                  : wild(x);
    if (y.type().is_static() && y.shape().count() <= most_elements) pool_.push_back(y);
  } catch (const Error&) {
    return;
  }

  Value arithmetic(Value x) {
    using enum Function::Kind;
    switch (number(0, 5)) {
      case 0: return relu(x);
      case 1: return x * forerun::sigmoid(x);
      case 2: return map(one_of({negate, abs, tanh, gelu, softplus, hard_swish}), x);
      case 3: return x * weights({x.extent(-1)}) + weights({x.extent(-1)});
      default: {
        const Function::Kind kind = one_of({add, add, subtract, multiply, minimum, maximum, prelu});
        return map(kind, x, partner(x));
      }
    }
  }

  Value movement(Value x) {
    const int64_t along = axis(x);
    switch (number(0, 8)) {
      case 0: return move_axis(x, along, axis(x));
      case 1: return merge_axes(x, along, along + 2);
      case 2: return split_axis(x, along, {number(1, 3), -1});
      case 3: return unsqueeze(x, {along});
      case 4: return concat({x, earlier()}, along);
      case 5: return slice(x, along, number(0, 2), to_end, number(1, 2));
      case 6: return reverse(x, along);
      case 7: return apply(op::Tile{}, {x, builder_.integers(numbers(x.rank(), 1, 2))});
      default: {
        Ints before = numbers(x.rank(), 0, 1), after = numbers(x.rank(), 0, 1);
        if (x.rank() > 2 && coin()) before[0] = after[0] = before.back() = after.back() = 0;
        return pad(x, before, after, coin() ? op::Pad::constant : up_to(op::Pad::wrap));
      }
    }
  }

  Value spatial(Value x) {
    const int axes = x.rank() - 2;
    if (axes < 1) return unsqueeze(x, {0});
    op::Window window{.padding = up_to(op::Window::same_before)};
    if (coin()) window.strides = numbers(axes, 1, 3);
    if (number(0, 3) == 3) window.dilations = numbers(axes, 1, 3);
    if (window.padding == op::Window::listed) {
      window.pads_before = numbers(axes, 0, wild_ ? 3 : 0);
      window.pads_after = numbers(axes, 0, wild_ ? 3 : 0);
    }
    const Ints taps = coin() ? Ints(axes, one_of({1, 3})) : numbers(axes, 1, 5);
    const int64_t kind = number(0, 5);
    if (kind == 0)
      return apply(op::Pool{up_to(op::Pool::padded_average), taps, window, wild_ && coin()}, {x});
    if (kind == 1) {
      const op::Resize resize{up_to(op::Resize::cubic),
                              up_to(op::Resize::align_corners),
                              up_to(op::Resize::half_up),
                              -0.75F,
                              coin(),
                              coin()};
      return apply(resize, {x, builder_.integers(numbers(axes, 1, 12))});
    }
    const int64_t channels = x.extent(-1),
                  groups = std::max<int64_t>(1, one_of<int64_t>({1, 1, 2, channels}));
    const int64_t outputs = groups * (groups == 1 ? extent() : number(1, 2));
    Shape kernel;
    for (const int64_t count : taps) kernel.push_back(count);
    kernel.push_back(channels / groups);
    kernel.push_back(outputs);
    const Values operands = {x, weights(kernel) * 0.25, coin() ? weights({outputs}) : Value()};
    return kind == 2 ? apply(op::ConvTranspose{window, groups}, operands)
                     : apply(op::Conv{window, groups}, operands);
  }

  Value layer(Value x) {
    const int64_t along = axis(x), units = extent();
    switch (number(0, 6)) {
      case 0: return matmul(x, weights({x.extent(-1), units}), weights({units}));
      case 1: return matmul(softmax(apply(op::MatMul{.transpose_b = true}, {x, x}) * 0.1), x);
      case 2: return softmax(x, along);
      case 3: return standardize(x, {along}, 0.1);
      case 4: return reduce(wild_ ? up_to(Reduction::max) : Reduction::sum, x, {along}, coin());
      case 5: return apply(op::Accumulate{Reduction::sum, along, coin(), coin()}, {x});
      default: {
        const op::Recurrent op{{.kind = up_to(RecurrentCell::gru), .reset_after = coin()},
                               up_to(op::Recurrent::both)};
        const int64_t ways = op.directions(), width = op.cell.gates() * units;
        return recurrent(op, {x, weights({ways, x.extent(-1), width}) * 0.25,
                              weights({ways, units, width}) * 0.25})[0];
      }
    }
  }

  // Through 8 bits and back, which makes integer kernels of the steps between two such.
  Value quantized(Value x, DType dtype) {
    const Value scale = builder_.scalar(DType::float32, one_of({0.02, 0.05, 1e-9, 1e9}));
    const Value zero = builder_.scalar(dtype, one_of({0.0, 0.0, 5.0, 127.0}));
    return apply(op::Dequantize{}, {apply(op::Quantize{}, {x, scale, zero}), scale, zero});
  }

  Value wild(Value x) {
    const int64_t along = axis(x);
    const auto indices = [&] { return cast(earlier() * 2, coin() ? DType::int32 : DType::int64); };
    switch (number(0, 14)) {
      case 0: return cast(x * 100, static_cast<DType>(number(0, 11)));
      case 1: return map({up_to(Function::hard_swish), 0.2F, 0.5F}, x);
      case 2: return map(up_to(Function::less_equal), x, partner(x));
      case 3: return select(less(x, 0), partner(x), x);
      case 4: return apply(op::ArgReduce{coin(), along, coin(), coin()}, {x});
      case 5: return apply(op::TopK{along, coin()}, {x, builder_.integers({number(0, 9)})});
      case 6: return gather(x, indices(), along);
      case 7: return apply(op::GatherNd{number(0, 1)}, {x, indices()});
      case 8: return apply(op::GatherElements{along}, {x, indices()});
      case 9: return apply(op::ScatterElements{along}, {x, indices(), earlier()});
      case 10: return reduce_all(Reduction::sum, nonzero(x));
      case 11: return quantized(x, coin() ? DType::int8 : DType::uint8);
      case 12:
        return quantized(quantized(x, DType::int8) + quantized(partner(x), DType::int8),
                         DType::int8);
      case 13: {
        const auto more = [](const Values& now) { return less(now[0], 3); };
        const auto step = [&](const Values& now) -> Values {
          return {now[0] + 1, sigmoid(now[1]) + x};
        };
        return while_loop({builder_.scalar(DType::int32, 0), x}, more, step)[1];
      }
      default: {
        const int64_t side = number(1, 3), channels = x.extent(-1);
        const bool depthwise = coin();
        const Value kernel =
            weights({side, side, depthwise ? 1 : channels, depthwise ? channels : extent()});
        const op::Conv conv{{numbers(2, 1, 2), {}, up_to(op::Window::same)},
                            depthwise ? channels : 1};
        return quantized(apply(conv, {quantized(x, DType::int8), quantized(kernel, DType::int8)}),
                         DType::int8);
      }
    }
  }

  std::span<const uint8_t> choices_;
  bool wild_;
  Random random_{1};
  Builder builder_{cpu::evaluate};
  Values pool_;
};

}  // namespace

RandomGraph draw_graph(std::span<const uint8_t> choices, Variety variety) {
  return Drawer(choices, variety).draw();
}

}  // namespace forerun::testing
