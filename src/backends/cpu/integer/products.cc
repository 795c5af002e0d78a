#include "backends/cpu/integer/products.h"

#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"

namespace forerun::cpu {
namespace {

bool is_depthwise(const op::Conv& conv, Value weights) {
  return conv.groups > 1 && weights.extent(-2) == 1;
}

bool joins_taps(const op::Conv& conv) {
  return conv.groups == 1 && (conv.window.dilations.empty() || conv.window.dilations.back() == 1);
}

std::vector<float> numbers_of(Value bias) {
  return bias ? to_floats(bias.tensor()) : std::vector<float>();
}

// The first two gates of a GRU that resets first, if its weights are joined from one block a gate.
Value without_candidate(const op::Recurrent& op, Value weights) {
  if (op.cell.kind != RecurrentCell::gru || op.cell.reset_after ||
      weights.op<op::Unsqueeze>() == nullptr)
    return {};
  const Value joined = weights.operand(0);
  if (joined.op<op::Concat>() == nullptr || joined.producer()->inputs.size() != 3) return {};
  const Shape square{weights.extent(1), weights.extent(1)};
  if (weights.extent(0) != 1 || joined.operand(0).shape() != square ||
      joined.operand(1).shape() != square)
    return {};
  return unsqueeze(concat({joined.operand(0), joined.operand(1)}, 1), {0});
}

bool may_wrap(const kernels::PackedFilter& filter) {
  const int64_t largest_product = int64_t{255} * (filter.shifts.empty() ? 128 : 255);
  return filter.depth * largest_product >
         INT32_MAX - static_cast<int64_t>(kernels::SplitBias::most_units);
}

// What the kernel has left undone.
Value finished(Value result, Value residual, const Function& activation) {
  if (residual) result = result + residual;
  return activation.kind == Function::identity ? result : map(activation, result);
}

// The first operand of a product as `IntegerProduct` takes it.
struct Factor {
  Value bytes;
  std::optional<kernels::QuantParams> levels;
  Value zeros, scales;
};

// Bytes that are dequantised with one scale and one zero point, which come at run time.
std::optional<Factor> run_time_factor(Value x) {
  if (x.op<op::Dequantize>() == nullptr || x.operand(1).is_constant() ||
      x.operand(1).type() != Type{DType::float32, Shape()} ||
      x.operand(2).type() != Type{DType::uint8, Shape()}) {
    return {};
  }
  return Factor{.bytes = x.operand(0), .zeros = x.operand(2), .scales = x.operand(1)};
}

std::optional<Factor> whole_factor(Value x) {
  const std::optional<Centered> centered = as_centered(x);
  if (!centered) return {};
  const auto [bytes, zero_point] = *centered;
  if (const std::optional<double> known = zero_point ? zero_point.number() : 0.0) {
    const double level = *known + kernels::flip_of(bytes.dtype());
    if (level < 0 || level > 255) return {};
    return Factor{bytes, kernels::QuantParams{1, static_cast<uint8_t>(level)}};
  }
  const bool is_level = zero_point.op<op::Cast>() != nullptr && bytes.dtype() == DType::uint8 &&
                        zero_point.operand(0).type() == Type{DType::uint8, Shape()};
  if (!is_level) return {};
  return Factor{.bytes = bytes, .zeros = zero_point.operand(0)};
}

// A depthwise convolution of bytes with a result in int32. Its sums are so short that floats hold
// them exactly, and the float kernels are as quick as any that widen bytes to 32 bits.
Value whole_depthwise(const Site& site) {
  constexpr int64_t most_taps = (1 << 24) / (255 * 255);
  const Value weights = site[1];
  const std::optional<Centered> x = as_centered(site[0]);
  if (!x || site[2] || site[3] || weights.shape().count(0, weights.rank() - 1) > most_taps ||
      !as_filter(site.node.op, weights) || !whole_factor(site[0])) {
    return {};
  }
  Value real = cast(x->bytes, DType::float32);
  if (x->zero_point) real = real - cast(x->zero_point, DType::float32);
  return cast(site.copy({real, cast(weights, DType::float32)})[0], DType::int32);
}

}  // namespace

std::shared_ptr<const kernels::PackedFilter> ProductBuilder::packed(const Op& op, Value weights,
                                                                    std::optional<uint8_t> x_zero,
                                                                    kernels::Interval inputs) {
  const auto* conv = op.as<op::Conv>();
  const bool flag = conv ? joins_taps(*conv) : op.as<op::MatMul>()->transpose_b;
  const auto [entry, is_new] =
      filters_.try_emplace({weights.id(), conv ? conv->groups : 0, flag, inputs.begin, inputs.end});
  if (!is_new) return entry->second;
  if (std::optional<kernels::ByteFilter> filter = as_filter(op, weights)) {
    if (inputs.end > 0) filter->take_inputs(inputs.begin, inputs.end);
    const int64_t groups = conv ? filter->join_groups(conv->groups) : 1;
    entry->second = std::make_shared<const kernels::PackedFilter>(
        *filter, groups, flag, [&](size_t bytes) { return memory_.take(bytes); }, x_zero);
  }
  return entry->second;
}

Values ProductBuilder::fitted(Value x, bool by_row) {
  Values& results = fitted_[{x.id(), by_row}];
  if (results.empty()) results = x.builder().add(FitLevels{by_row}, {x});
  return results;
}

Value ProductBuilder::product(const Site& site) {
  const auto* conv = site.op<op::Conv>();
  const auto* matrix = site.op<op::MatMul>();
  const Value weights = site[1], bias = site[2], residual = site[3];
  const DType dtype = site[0].dtype();
  if (!weights.is_constant() || (bias && !bias.is_constant())) return {};
  if (conv && is_depthwise(*conv, weights)) {
    return dtype == DType::int32 ? whole_depthwise(site) : fitted_depthwise(site);
  }
  Op op = site.node.op;
  const bool turns = matrix != nullptr && matrix->transpose_a;
  if (turns && (!site[0].has_rank() || site[0].rank() < 2)) return {};
  if (turns) op = op::MatMul{false, matrix->transpose_b, matrix->activation};
  const auto upright = [turns](Value x) { return turns ? move_axis(x, -1, -2) : x; };

  std::optional<Factor> x;
  if (dtype == DType::int32) {
    if (!bias && !turns) x = whole_factor(site[0]);
  } else if (is_dynamic_range(weights)) {
    // LiteRT rounds even the rows of a quantised embedding anew.
    const Values fit = fitted(upright(site[0]), conv == nullptr);
    x = {.bytes = fit[0], .zeros = fit[1], .scales = fit[2]};
  } else if (const std::optional<Quantized> quantized = as_quantized(site[0])) {
    x = {upright(quantized->bytes), quantized->levels};
  } else if (!turns) {
    x = run_time_factor(site[0]);
    if (!x) return sum_of_parts(site);
  }
  if (!x) return {};
  const auto filter =
      packed(op, weights, x->levels ? std::optional(x->levels->zero) : std::nullopt);
  // Sums in int32 wrap by definition. Those that stand for real numbers must not.
  if (filter == nullptr || (dtype != DType::int32 && may_wrap(*filter))) return {};

  const auto layer = std::make_shared<kernels::IntegerLayer>(filter, x->levels, numbers_of(bias));
  Function activation = conv ? conv->activation : matrix->activation;
  // A residual of bytes is added once the result's levels are known.
  const bool ends = dtype == DType::float32 && !(residual && as_quantized(residual));
  layer->adds_floats = ends && residual;
  if (ends) layer->activation = activation;
  const Value result = apply(IntegerProduct{op, weights.shape(), dtype, layer},
                             {x->bytes, ends ? residual : Value(), x->zeros, x->scales});
  return ends ? result : finished(result, residual, activation);
}

// Where the inputs are joined from tensors with scales of their own, each has a product, which adds
// that of the one before.
Value ProductBuilder::sum_of_parts(const Site& site) {
  constexpr int64_t least_mean_depth = 16;
  const auto* conv = site.op<op::Conv>();
  const Value weights = site[1];
  if (conv == nullptr || conv->groups != 1) return {};
  std::vector<Quantized>& parts = parts_[site[0].id()];
  if (parts.empty()) parts = as_quantized_parts(site[0]);
  if (weights.shape().count(0, weights.rank() - 1) < least_mean_depth * std::ssize(parts))
    return {};
  Value sum;
  int64_t first = 0;
  for (const Quantized& part : parts) {
    Shape shape = weights.shape();
    const int64_t inputs = parts.size() > 1 ? part.bytes.extent(-1) : weights.extent(-2);
    shape[shape.rank() - 2] = inputs;
    const auto filter = packed(*conv, weights, part.levels.zero, {first, first + inputs});
    if (filter == nullptr || may_wrap(*filter)) return {};
    const auto layer = std::make_shared<kernels::IntegerLayer>(filter, part.levels,
                                                               numbers_of(sum ? Value() : site[2]));
    const Value added = sum ? sum : site[3];
    layer->adds_floats = static_cast<bool>(added);
    if (&part == &parts.back()) layer->activation = conv->activation;
    sum = apply(IntegerProduct{*conv, shape, DType::float32, layer}, {part.bytes, added});
    first += inputs;
  }
  return sum;
}

Value ProductBuilder::depthwise(op::Conv conv, Value weights, Value bias,
                                const kernels::DepthwiseLayer::Form& form, DType dtype,
                                Values operands) {
  const std::optional<kernels::ByteFilter> filter = as_filter(conv, weights);
  if (!filter) return {};
  const WindowGeometry window =
      conv.geometry(Shape::filled(weights.rank(), Shape::free), weights.shape());
  const auto layer = kernels::DepthwiseLayer::make(
      *filter, window, numbers_of(bias), form, [&](size_t bytes) { return memory_.take(bytes); });
  if (layer == nullptr) return {};

  if (const int64_t multiplier = filter->outputs() / conv.groups; multiplier > 1) {
    Ints sources;
    for (int64_t output = 0; output < filter->outputs(); ++output) {
      sources.push_back(output / multiplier);
    }
    operands[0] = gather(operands[0], weights.builder().integers(sources), -1);
    conv.groups = filter->outputs();
  }
  return apply(IntegerProduct{conv, weights.shape(), dtype, nullptr, layer}, operands);
}

Value ProductBuilder::depthwise(Value result, const kernels::Rounding& rounding, DType dtype) {
  const op::Conv conv = *result.op<op::Conv>();
  const Value weights = result.operand(1), bias = result.operand(2);
  if (!is_depthwise(conv, weights) || result.operand(3) || (bias && !bias.is_constant())) return {};
  result.builder().set_layer(result.producer()->layer);
  const std::optional<QuantizedChannels> x = as_quantized_channels(result.operand(0));
  if (!x) return {};
  ChannelLevels levels;
  for (const kernels::QuantParams& own : x->levels)
    levels.insert(levels.end(), x->levels.size() > 1 ? weights.extent(-1) / conv.groups : 1, own);
  return depthwise(conv, weights, bias, kernels::DepthwiseLayer::Quantized{levels, rounding}, dtype,
                   {x->bytes});
}

Value ProductBuilder::fitted_depthwise(const Site& site) {
  const std::optional<Factor> given = run_time_factor(site[0]);
  if (!given && !is_dynamic_range(site[1])) return {};
  const op::Conv& conv = *site.op<op::Conv>();
  const Value residual = site[3];
  Function activation = conv.activation;
  kernels::DepthwiseLayer::Fitted bounds{-INFINITY, INFINITY};
  if (!residual && activation.kind == Function::clamp) {
    bounds = {activation.alpha, activation.beta};
    activation = {};
  }
  const auto by_image = [&](Value number) { return broadcast(number, extent_of(given->bytes, 0)); };
  const Values fit = given ? Values{given->bytes, by_image(given->zeros), by_image(given->scales)}
                           : fitted(site[0], false);
  const Value result =
      depthwise(conv, site[1], site[2], bounds, DType::float32, {fit[0], {}, fit[1], fit[2]});
  return result ? finished(result, residual, activation) : result;
}

std::shared_ptr<const kernels::ByteMatrices> ProductBuilder::byte_matrices(Value weights,
                                                                           int64_t columns) {
  if (!is_dynamic_range(weights)) return nullptr;
  std::vector<kernels::ByteFilter> filters;
  for (int64_t direction = 0; direction < weights.extent(0); ++direction) {
    const auto filter = as_filter(op::MatMul{}, slice(weights, 0, direction, direction + 1));
    if (!filter || !filter->is_symmetric()) return nullptr;
    filters.push_back(*filter);
  }
  if (filters.empty()) return nullptr;
  return std::make_shared<const kernels::ByteMatrices>(
      filters, columns, [&](size_t bytes) { return memory_.take(bytes); });
}

Value ProductBuilder::byte_weights(const op::Recurrent& op, size_t operand, Value weights) {
  if (!weights.is_constant()) return weights;
  const Matrices floats = *Matrices::of(op, operand, weights.shape());
  ByteWeights result{weights.type(), byte_matrices(weights, floats.columns)};
  // A converter leaves small weights in float, as those of a GRU's candidate may be.
  if (const Value gates = result.matrices ? Value() : without_candidate(op, weights)) {
    result.matrices = byte_matrices(gates, floats.columns);
    if (result.matrices) {
      result.floats = memory_.take(floats.packed_bytes());
      floats.pack(weights.tensor().values<float>().data(), nullptr,
                  reinterpret_cast<float*>(result.floats.get()), Workers());
    }
  }
  return result.matrices ? weights.builder().add(result, {})[0] : weights;
}

Values ProductBuilder::recurrent(const Site& site) {
  Values operands = site.operands;
  for (const size_t index : {op::Recurrent::weights, op::Recurrent::projection}) {
    if (site[index]) operands[index] = byte_weights(*site.op<op::Recurrent>(), index, site[index]);
  }
  return site.copy(operands);
}

Value with_layer(Value product, DType dtype, Value residual,
                 FunctionRef<bool(kernels::IntegerLayer&)> change) {
  IntegerProduct op = *product.op<IntegerProduct>();
  if (op.layer == nullptr || product.operand(IntegerProduct::x_zeros) ||
      (residual &&
       !(product.type().is_static() && product.type().shape == residual.type().shape))) {
    return {};
  }
  const auto layer = std::make_shared<kernels::IntegerLayer>(*op.layer);
  if (!change(*layer)) return {};
  op.layer = layer;
  op.dtype = dtype;
  product.builder().set_layer(product.producer()->layer);
  if (layer->adds_floats) residual = product.operand(IntegerProduct::residual);
  return apply(op, {product.operand(IntegerProduct::x), residual});
}

}  // namespace forerun::cpu
