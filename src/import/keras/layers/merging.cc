// Layers that combine a list of tensors.
#include <algorithm>

#include "import/keras/layers/merging.h"
#include "import/keras/layers/normalization.h"

namespace forerun::import::keras {
namespace {

using Inputs = std::vector<Masked>;

// The inputs in one number type.
Inputs operands_of(const Call& call, size_t fewest, size_t most = SIZE_MAX) {
  Inputs all = call.inputs();
  if (all.size() < fewest || all.size() > most) {
    invalid("it has {} inputs, expected {}", all.size(), fewest);
  }
  if (all.size() < call.argument(0, "inputs").size()) {  // Some are constants.
    all.clear();
    for (const Config& item : call.argument(0, "inputs").items()) {
      all.push_back(item.is(Config::tensor) ? call.tensors_in(item)[0] : Masked{call.value(item)});
    }
  }
  const bool mixed = std::any_of(all.begin(), all.end(), [&](const Masked& one) {
    return one.value.dtype() != all[0].value.dtype();
  });
  for (Masked& one : all) one.value = mixed ? call.computed(one.value) : one.value;
  return all;
}

// Keras lines up operands of different ranks by inserting axes after the batch.
void line_up(Inputs& all) {
  int rank = 0;
  for (const Masked& one : all) rank = std::max(rank, one.value.has_rank() ? one.value.rank() : 0);
  for (Masked& one : all) {
    while (one.value.has_rank() && one.value.rank() > 0 && one.value.rank() < rank) {
      one.value = unsqueeze(one.value, {1});
    }
  }
}

Value merged_mask(const Call& call, const Inputs& all) {
  const bool intersects = call.config["masks_intersect"].flag();
  Value merged;
  for (const Masked& one : all) {
    if (!one.mask && !intersects) return {};
    if (one.mask) merged = !merged ? one.mask : intersects ? merged & one.mask : merged | one.mask;
  }
  return merged;
}

// Combines two operands where both have a step, and else takes the one that has it.
Masked combine_kept(Function::Kind kind, Masked a, Masked b) {
  const auto kept = [](const Masked& one, const Operand& otherwise) {
    return one.mask ? select(unsqueeze(one.mask, {-1}), one.value, otherwise) : one.value;
  };
  const Value mask = a.mask && b.mask ? a.mask | b.mask : Value();
  if (kind == Function::multiply) return {kept({kept(a, 1) * kept(b, 1), mask}, 0), mask};
  b.value = kept(b, a.value);
  return {map(kind, kept(a, b.value), b.value), mask};
}

template <Function::Kind Kind>
Results merge(Call& call) {
  Inputs all = Kind == Function::subtract ? operands_of(call, 2, 2) : operands_of(call, 1);
  line_up(all);
  const bool skips_masked =
      Kind != Function::add && Kind != Function::subtract && !call.config["masks_intersect"].flag();
  Masked result = all[0];
  for (const Masked& next : std::span(all).subspan(1)) {
    result = skips_masked ? combine_kept(Kind, result, next)
                          : Masked{map(Kind, result.value, next.value)};
  }
  return {result.value, merged_mask(call, all)};
}

Results average(Call& call) {
  const Masked sum = merge<Function::add>(call)[0];
  return {as_float(sum.value) / static_cast<double>(operands_of(call, 1).size()), sum.mask};
}

Results concatenate(Call& call) {
  const Inputs all = operands_of(call, 1);
  const int64_t axis = call.config["axis"].integer(-1);
  Values values;
  for (const Masked& one : all) values.push_back(one.value);
  const Value joined = concat(values, axis);
  if (std::none_of(all.begin(), all.end(), [](const Masked& one) { return bool(one.mask); })) {
    return joined;
  }
  // Each mask gets a last axis, over which their concatenation is then reduced.
  Values masks;
  for (const auto& [value, mask] : all) {
    const Value kept = mask ? mask : cast(full_like(pick(value, -1, 0), 1), DType::boolean);
    masks.push_back(kept.rank() < value.rank() ? unsqueeze(kept, {-1}) : kept);
  }
  const bool intersects = call.config["masks_intersect"].flag();
  return {joined, reduce(intersects ? Reduction::min : Reduction::max, concat(masks, axis), {-1})};
}

// For each sample, contracts one axis of each of two tensors.
Results dot(Call& call) {
  const Inputs all = operands_of(call, 2, 2);
  const Ints axes = call.config.at("axes").integers();
  if (axes.empty() || axes.size() > 2) call.config["axes"].expected("one or two axes");
  Value a = move_axis(as_float(all[0].value), axes.front(), -1);
  Value b = move_axis(as_float(all[1].value), axes.back(), 1);
  const bool cosine = call.config["cosine"].flag();  // Keras 1, which adds an axis.
  if (cosine || call.config["normalize"].flag()) {
    const double least = call.config["least_length"].number(1e-6);
    a = unit_length(a, {-1}, least * least);
    b = unit_length(b, {1}, least * least);
  }
  const Value y = sample_products(a, b);
  return cosine ? unsqueeze(y, {1}) : y;
}

}  // namespace

Value sample_products(Value a, Value b) {
  Value y = matmul(merge_axes(a, 1, a.rank() - 1), merge_axes(b, 2, b.rank()));
  y = reshape(y, concat({extents_of(a, 0, -1), extents_of(b, 2)}, 0));
  return y.rank() == 1 ? unsqueeze(y, {1}) : y;
}

LayerKinds merging_layers() {
  static constexpr LayerKind kinds[] = {
      {"Add", merge<Function::add>},
      {"Average", average},
      {"Concatenate", concatenate},
      {"Dot", dot},
      {"Maximum", merge<Function::maximum>},
      {"Minimum", merge<Function::minimum>},
      {"Multiply", merge<Function::multiply>},
      {"Subtract", merge<Function::subtract>},
  };
  return kinds;
}

}  // namespace forerun::import::keras
