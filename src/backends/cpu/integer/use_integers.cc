// Moves each Dequantize down past the ops that only select elements, and takes each Quantize up
// until it meets arithmetic that an integer op can do.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backends/cpu/backend.h"
#include "backends/cpu/integer/passes.h"
#include "backends/cpu/integer/products.h"
#include "backends/cpu/integer/tables.h"
#include "backends/cpu/integer/transposed.h"
#include "graph/arithmetic.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"

namespace forerun::cpu {
namespace {

constexpr int most_hoists = 32;
// Sums of this many levels fit in int32.
constexpr int64_t largest_average = 1 << 23;

// Whether a node is a Pad that adds zeros or copies of elements.
bool pads_plainly(const Op& op, const Values& operands) {
  return op.is<op::Pad>() && (!operands[1] || operands[1].number() == 0.0);
}

Value stored_level(Builder& builder, DType dtype, int level) {
  return builder.scalar(dtype, level - kernels::flip_of(dtype));
}

Value sink_dequantize(const Site& site) {
  // Levels that come at run time can follow a transpose.
  if (const Value real = site[0];
      site.op<op::Transpose>() && real.op<op::Dequantize>() && !real.operand(1).is_constant() &&
      real.operand(1).type().shape == Shape() && real.operand(2).type().shape == Shape()) {
    return apply(op::Dequantize{},
                 {site.copy({real.operand(0)})[0], real.operand(1), real.operand(2)});
  }
  const bool pads = pads_plainly(site.node.op, site.operands);
  const auto x = pads || only_selects(site.node.op) ? as_quantized(site[0]) : std::nullopt;
  if (!x || x->bytes.is_constant()) return {};
  Values operands = site.operands;
  operands[0] = x->bytes;
  if (pads) operands[1] = stored_level(site.builder, x->bytes.dtype(), x->levels.zero);
  return apply(op::Dequantize{},
               with_levels(site.copy(operands)[0], {x->levels}, x->bytes.dtype()));
}

// Whether `IntegerAverage` computes a value.
bool is_average(Value value) {
  if (const auto* pool = value.op<op::Pool>()) {
    return pool->kind != op::Pool::max && pool->taps.size() <= 2 &&
           Shape(pool->taps).count() <= largest_average;
  }
  const auto* reduce = value.op<op::Reduce>();
  if (!reduce || reduce->reduction != Reduction::mean || !value.operand(0).has_rank()) return false;
  const Shape& x = value.operand(0).shape();
  const unsigned mask = axis_mask(reduce->axes, x.rank());
  const int first = std::countr_zero(mask), end = std::bit_width(mask);
  return mask != 0 && end < x.rank() && std::popcount(mask) == end - first &&
         x.count(first, end) > 0 && x.count(first, end) <= largest_average;
}

// Gives floats as the bytes that one Quantize makes of them.
class Quantizer {
 public:
  Quantizer(const Site& site, ChannelLevels levels, ProductBuilder& products)
      : site_(site),
        op_(*site.op<op::Quantize>()),
        dtype_(site[2].dtype()),
        target_(std::move(levels)),
        products_(products) {}

  Value quantize(Value x, int hoists = 0) const {
    if (x.op<op::Dequantize>() != nullptr && x.operand(0).dtype() == dtype_ &&
        channel_levels_of(x, x.operand(1), x.operand(2)) == target_) {
      return x.operand(0);
    }
    const Value plain = apply(op_, with_levels(x, target_, dtype_));
    if (x.is_constant()) return plain;
    // A table of a sum or a product must round as their kernel does, and so is made from it.
    Value better = fused(x, site_.used_once(x));
    if (const Value table = as_table(better ? better : plain)) return table;
    if (!better && hoists < most_hoists) better = hoisted(x, hoists + 1);
    return better ? better : plain;
  }

 private:
  // Makes `function` come before the rounding, if it can.
  bool precede(kernels::Rounding& rounding, const Function& function) const {
    if (function.kind == Function::identity) return true;
    if (function.arity() != 1 || rounding.activation.kind != Function::identity) return false;
    if (function.kind != Function::clamp || !(function.alpha <= function.beta)) {
      rounding.activation = function;
      return true;
    }
    for (kernels::ResultQuantParams& levels : rounding.levels) {
      const auto level = [this, levels](float bound) {
        const float steps = bound / levels.scale;
        const float whole = op_.ties_away ? std::round(steps) : std::nearbyint(steps);
        return static_cast<uint8_t>(std::clamp<float>(whole + static_cast<float>(levels.zero),
                                                      levels.lowest, levels.highest));
      };
      levels.lowest = level(function.alpha);
      levels.highest = level(function.beta);
    }
    return true;
  }

  // `sole` says that nothing else needs x, so that computing it anew repeats no work.
  Value fused(Value x, bool sole) const {
    kernels::Rounding rounding;
    for (const kernels::QuantParams& levels : target_) rounding.levels.push_back({levels});
    const op::Map* map = nullptr;
    while ((map = x.op<op::Map>()) != nullptr && x.operand(0).dtype() == DType::float32 &&
           precede(rounding, map->function)) {
      x = x.operand(0);
      sole = sole && site_.used_once(x);
    }
    if (target_.size() == 1 && rounding.is_direct()) {
      const kernels::ResultQuantParams& levels = rounding.levels[0];
      if (map != nullptr) return pair(x, map->function.kind, levels, sole);
      if (const auto operand = is_average(x) ? as_quantized(x.operand(0)) : std::nullopt) {
        const int tie_level = op_.fixed_point ? kernels::flip_of(dtype_) : -1;
        return apply(IntegerAverage{x.producer()->op, operand->levels, levels, tie_level, dtype_},
                     {operand->bytes});
      }
    }
    if (!sole) return {};
    if (const auto* conv = x.op<op::Conv>())
      return precede(rounding, conv->activation) ? products_.depthwise(x, rounding, dtype_)
                                                 : Value();
    if (x.op<IntegerProduct>() == nullptr) return {};
    return with_layer(x, dtype_, {}, [&](kernels::IntegerLayer& layer) {
      if (!precede(rounding, layer.activation)) return false;
      layer.quantize(rounding);
      return true;
    });
  }

  Value pair(Value x, Function::Kind kind, const kernels::ResultQuantParams& levels,
             bool sole) const {
    if (kind != Function::add && kind != Function::subtract && kind != Function::multiply)
      return {};
    std::optional<Quantized> a = as_quantized(x.operand(0)), b = as_quantized(x.operand(1));
    if (a && b) {
      if (kind == Function::subtract) b->levels.scale = -b->levels.scale;
      const bool multiplies = kind == Function::multiply,
                 in_fixed_point = !multiplies && op_.fixed_point;
      return apply(IntegerPair{multiplies, a->levels, b->levels, levels, dtype_, in_fixed_point},
                   {a->bytes, b->bytes});
    }
    // ONNX and OpenVINO may add a residual to a product that they have not rounded.
    const std::optional<Quantized>& residual = a ? a : b;
    const Value product = x.operand(a ? 1 : 0);
    if (kind != Function::add || !residual || !sole || !site_.used_once(product) ||
        product.op<IntegerProduct>() == nullptr) {
      return {};
    }
    return with_layer(product, dtype_, residual->bytes, [&](kernels::IntegerLayer& layer) {
      return layer.activation.kind == Function::identity &&
             layer.add_residual(residual->levels, levels, false);
    });
  }

  // Quantises before an op that does no arithmetic and keeps most elements, instead of after it.
  Value hoisted(Value x, int hoists) const {
    if (x.producer() == nullptr || !site_.used_once(x)) return {};
    const Op& op = x.producer()->op;
    Values operands = x.operands();
    if (target_.size() > 1) {
      if (!joins_channels(x)) return {};
      auto first = target_.begin();
      for (Value& part : operands) {
        ChannelLevels own(first, first + part.extent(-1));
        first += part.extent(-1);
        if (std::equal(own.begin() + 1, own.end(), own.begin())) own.resize(1);
        part = Quantizer(site_, own, products_).quantize(part, hoists);
      }
    } else if (op.is<op::Concat>()) {
      for (Value& part : operands) part = quantize(part, hoists);
    } else if (pads_plainly(op, operands)) {
      operands[0] = quantize(operands[0], hoists);
      operands[1] = stored_level(site_.builder, dtype_, target_[0].zero);
    } else if (only_selects(op) && !op.is_one_of<op::Slice, op::Gather, op::Reduce>()) {
      operands[0] = quantize(operands[0], hoists);
    } else {
      return {};
    }
    site_.builder.set_layer(x.producer()->layer);
    return apply(op, operands);
  }

  const Site& site_;
  const op::Quantize& op_;
  DType dtype_;
  ChannelLevels target_;
  ProductBuilder& products_;
};

bool has_bytes(const Graph& graph) {
  return std::any_of(graph.values.begin(), graph.values.end(),
                     [](const ValueInfo& value) { return kernels::is_byte(value.type.dtype); });
}

}  // namespace

Graph use_integers(const Graph& graph, WeightMemory& memory) {
  if (!has_bytes(graph)) return graph;
  ProductBuilder products(memory);
  const auto replacement = [&](const Site& site) -> Value {
    if (site.node.op.is_one_of<op::Conv, op::MatMul>()) return products.product(site);
    if (site.op<op::Quantize>() == nullptr) return sink_dequantize(site);
    const std::optional<ChannelLevels> levels = channel_levels_of(site[0], site[1], site[2]);
    return levels ? Quantizer(site, *levels, products).quantize(site[0]) : Value();
  };
  const std::optional<Graph> direct = without_transposed_convolutions(graph);
  const Graph& source = direct ? *direct : graph;
  return rewrite(source, evaluate, [&](const Site& site) {
    if (source.values[site.node.outputs[0]].is_constant) return Values();
    if (site.op<op::Recurrent>() != nullptr) return products.recurrent(site);
    const Value value = replacement(site);
    return value ? Values{value} : Values();
  });
}

}  // namespace forerun::cpu
