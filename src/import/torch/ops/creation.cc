// New tensors: filled, counted, listed or random.

#include <cmath>
#include <numbers>
#include "import/common/ops/random.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

// A factory takes its shape and its type from a size, from a tensor, or from both.
enum Form : uint8_t { from_size, like_self, new_of_self };

template <Form form>
Value shape_for(Call& call) {
  return form == like_self ? shape_of(call[0]) : call.sizes("size");
}

template <Form form>
DType dtype_for(Call& call, DType fallback = DType::float32) {
  return call.dtype("dtype", form == from_size ? fallback : call[0].dtype());
}

template <Form form, int number>
Value fill_with(Call& call) {
  return filled(shape_for<form>(call), dtype_for<form>(call), number);
}

template <Form form>
Value lower_full(Call& call) {
  constexpr int64_t first_inferring_version = 5;
  const Item filler = call.item("fill_value");
  const DType implied =
      call.trace().version < first_inferring_version ? DType::float32 : common_dtype({&filler, 1});
  return broadcast(call.operand(filler, dtype_for<form>(call, implied)), shape_for<form>(call));
}

template <Form form, Noise noise>
Value lower_random(Call& call) {
  const DType dtype = dtype_for<form>(call);
  return cast(draw(noise, shape_for<form>(call), dtype), dtype);
}

Value noise_like(Value x, Noise noise) {
  return cast(draw(noise, shape_of(x), x.dtype()), x.dtype());
}

// It is (high, size) or (low, high, size).
Value lower_randint(Call& call) {
  const bool has_low = call.has(2);
  const double low = has_low ? call.number(0) : 0, high = call.number(has_low ? 1 : 0);
  const Value drawn = draw(Noise::uniform, call.sizes(has_low ? 2 : 1), DType::float64);
  return cast(map(Function::floor, drawn * (high - low)) + low, call.dtype("dtype", DType::int64));
}

Value lower_randperm(Call& call) {
  const Value drawn = draw(Noise::uniform, call.sizes(0), DType::float64);
  return cast(call.builder().add(op::TopK{}, {drawn, call.sizes(0)})[1],
              call.dtype("dtype", DType::int64));
}

Value lower_bernoulli(Call& call) {
  const Value x = call[0], chances = call.operand(call.has("p") ? 1 : 0, DType::float32);
  return cast(less(draw(Noise::uniform, shape_of(x), DType::float32), chances), x.dtype());
}

Value lower_normal(Call& call) {
  const Values in = call.promoted({call.item("mean"), call.item("std")});
  const Value shape = call.has("size")
                          ? call.sizes("size")
                          : shape_of(broadcast(in[0], shape_of(in[1] ? in[1] : in[0])));
  const Value noise = cast(draw(Noise::normal, shape, in[0].dtype()), in[0].dtype());
  return in[0] + (in[1] ? noise * in[1] : noise);
}

// The largest of weights over exponential noise are a draw without replacement.
Value lower_multinomial(Call& call) {
  Value weights = call.operand(0, DType::float32);
  const Value count = call.sizes("num_samples");
  const auto keys = [](Value x) {
    return x / -map(Function::log1p, -noise_like(x, Noise::uniform) * (1 - 0x1p-23) - 0x1p-40);
  };
  if (!call.flag("replacement")) return call.builder().add(op::TopK{}, {keys(weights), count})[1];
  weights = broadcast(unsqueeze(weights, {-2}), concat({count, extent_of(weights, -1)}, 0));
  return apply(op::ArgReduce{}, {keys(weights)});
}

// It is (end) or (start, end, step?), and counts in double precision.
Value lower_arange(Call& call) {
  const bool has_start = call.has(1);
  const Items bounds{has_start ? call.item(0) : Item::of_integer(0), call.item(has_start ? 1 : 0),
                     call.has(2) ? call.item(2) : Item::of_integer(1)};
  const bool is_whole = !is_float(common_dtype(bounds));
  Values operands;
  for (const Item& bound : bounds) {
    operands.push_back(
        reshape(call.operand(bound, is_whole ? DType::int64 : DType::float64), Ints{}));
  }
  return cast(apply(op::Range{}, operands),
              call.dtype("dtype", is_whole ? DType::int64 : DType::float32));
}

Value lower_linspace(Call& call) {
  constexpr int64_t former_default = 100;
  const Value count =
      call.has("steps") ? call.sizes("steps") : call.builder().integers({former_default});
  const Value start = call.operand(0, DType::float64), end = call.operand(1, DType::float64);
  const Value step = (end - start) / cast(maximum(count - 1, 1), DType::float64);
  return cast(start + cast(count_up(count), DType::float64) * step,
              call.dtype("dtype", DType::float32));
}

Value lower_eye(Call& call) {
  const Value rows = count_up(call.sizes(0)), columns = count_up(call.sizes(call.has(1) ? 1 : 0));
  return cast(equal(unsqueeze(rows, {1}), columns), call.dtype("dtype", DType::float32));
}

void collect_numbers(const Item& item, Items& numbers, Ints& shape, size_t depth) {
  check_depth(static_cast<int>(depth));
  if (!item.is(Item::list)) return numbers.push_back(item);
  if (depth == shape.size()) shape.push_back(std::ssize(item.items()));
  for (const Item& part : item.items()) collect_numbers(part, numbers, shape, depth + 1);
}

Value lower_tensor(Call& call) {
  if (call.item(0).is(Item::tensor)) return cast(call[0], call.dtype("dtype", call[0].dtype()));
  if (const Value numbers = call.item(0).stack()) {
    return cast(numbers,
                call.dtype("dtype", is_float(numbers.dtype()) ? DType::float32 : numbers.dtype()));
  }
  Items numbers;
  Ints shape;
  collect_numbers(call.item(0), numbers, shape, 0);
  const DType dtype = call.dtype("dtype", numbers.empty() ? DType::float32 : common_dtype(numbers));
  if (numbers.empty()) return filled(call.builder().integers(shape), dtype, 0);
  Values values;
  for (const Item& number : numbers)
    values.push_back(reshape(call.operand(number, dtype), Ints{1}));
  return reshape(concat(values, 0), call.builder().integers(shape));
}

// level - first cos(angle) + second cos(2 angle)
Value cosine_window(Call& call, double first, double second, double level) {
  const int64_t length = call.integer(0);
  const DType dtype = call.dtype("dtype", DType::float32);
  if (length == 1) return filled(call.sizes(0), dtype, 1);
  const auto period = static_cast<double>(call.flag("periodic", true) ? length : length - 1);
  const Value angles =
      cast(count_up(call.sizes(0)), DType::float64) * (2 * std::numbers::pi / period);
  return cast(level - map(Function::cos, angles) * first + map(Function::cos, angles * 2) * second,
              dtype);
}

}  // namespace

Operators creation_operators() {
  static constexpr Operator table[] = {
      {"arange", lower_arange, "_ _ step dtype"},
      {"as_tensor", lower_tensor, "data dtype"},
      {"bernoulli", lower_bernoulli, "self p"},
      {"blackman_window", [](Call& call) { return cosine_window(call, 0.5, 0.08, 0.42); },
       "window_length periodic dtype"},
      {"empty", fill_with<from_size, 0>, "size dtype"},
      {"empty_like", fill_with<like_self, 0>, "self dtype"},
      {"empty_permuted", fill_with<from_size, 0>, "size physical_layout dtype"},
      {"empty_strided", fill_with<from_size, 0>, "size stride dtype"},
      {"eye", lower_eye, "n m dtype"},
      {"fill", lower_full<like_self>, "self fill_value"},
      {"full", lower_full<from_size>, "size fill_value dtype"},
      {"full_like", lower_full<like_self>, "self fill_value dtype"},
      {"hamming_window",
       [](Call& call) {
         return cosine_window(call, call.number("beta", 0.46), 0, call.number("alpha", 0.54));
       },
       "window_length periodic alpha beta dtype"},
      {"hann_window", [](Call& call) { return cosine_window(call, 0.5, 0, 0.5); },
       "window_length periodic dtype"},
      {"linspace", lower_linspace, "start end steps dtype"},
      {"logspace", [](Call& call) { return power(call.number("base", 10), lower_linspace(call)); },
       "start end steps base dtype"},
      {"multinomial", lower_multinomial, "self num_samples replacement"},
      {"new_empty", fill_with<new_of_self, 0>, "self size dtype"},
      {"new_empty_strided", fill_with<new_of_self, 0>, "self size stride dtype"},
      {"new_full", lower_full<new_of_self>, "self size fill_value dtype"},
      {"new_ones", fill_with<new_of_self, 1>, "self size dtype"},
      {"new_zeros", fill_with<new_of_self, 0>, "self size dtype"},
      {"normal", lower_normal, "mean std size"},
      {"normal_functional",
       [](Call& call) {
         return noise_like(call[0], Noise::normal) * call.number("std", 1) + call.number("mean", 0);
       },
       "self mean std"},
      {"ones", fill_with<from_size, 1>, "size dtype"},
      {"ones_like", fill_with<like_self, 1>, "self dtype"},
      {"rand", lower_random<from_size, Noise::uniform>, "size dtype"},
      {"rand_like", lower_random<like_self, Noise::uniform>, "self dtype"},
      {"randint", lower_randint, "_ _ _ dtype"},
      {"randn", lower_random<from_size, Noise::normal>, "size dtype"},
      {"randn_like", lower_random<like_self, Noise::normal>, "self dtype"},
      {"randperm", lower_randperm, "n dtype"},
      {"scalar_tensor",
       [](Call& call) { return call.operand(0, call.dtype("dtype", DType::float32)); }, "s dtype"},
      {"tensor", lower_tensor, "data dtype"},
      {"uniform",
       [](Call& call) {
         const double low = call.number("from", 0);
         return noise_like(call[0], Noise::uniform) * (call.number("to", 1) - low) + low;
       },
       "self from to"},
      {"zero", fill_with<like_self, 0>},
      {"zeros", fill_with<from_size, 0>, "size dtype"},
      {"zeros_like", fill_with<like_self, 0>, "self dtype"},
  };
  return table;
}

}  // namespace forerun::import::torch
