#include "forerun/compare.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/fail.h"
#include "core/function_ref.h"
#include "core/sizes.h"
#include "forerun/quantization.h"

namespace forerun {
namespace {

constexpr size_t no_partner = SIZE_MAX;

// A name without what TensorFlow and its converters add to it.
std::string_view stem(std::string_view name) {
  constexpr std::string_view prefix = "serving_default_";
  if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  if (name.ends_with(":0")) name.remove_suffix(2);
  return name;
}

// Whether it has only the names that exporters count out, each in an order of its own.
bool is_numbered(const TensorInfo& info) {
  const auto counts = [](std::string_view name) {
    name = name.substr(0, name.find_last_not_of("0123456789_:") + 1);
    return name == "Identity" || name == "output" || name.ends_with("PartitionedCall");
  };
  return counts(info.name) && std::ranges::all_of(info.aliases, counts);
}

bool are_namesakes(const TensorInfo& a, const TensorInfo& b) {
  const auto stems = [](const TensorInfo& info) {
    std::vector<std::string_view> all = {stem(info.name)};
    for (const std::string& alias : info.aliases) all.push_back(stem(alias));
    return all;
  };
  const std::vector<std::string_view> ours = stems(a);
  return std::ranges::find_first_of(ours, stems(b)) != ours.end();
}

// How far apart two tensors are, by their positions. It is infinite where their shapes do not fit.
using Distance = FunctionRef<double(size_t, size_t)>;

// For each of `first`, the position of its partner in `second`. Converters rename and reorder
// tensors, so those without a namesake go to the nearest, and only then by their order.
std::vector<size_t> pair_up(const std::vector<TensorInfo>& first,
                            const std::vector<TensorInfo>& second, Distance distance) {
  std::vector<size_t> partners(first.size(), no_partner);
  std::vector<bool> taken(second.size());
  const auto pair_by = [&](Distance cost) {
    std::vector<std::tuple<double, size_t, size_t>> pairs;
    for (size_t a = 0; a < first.size(); ++a) {
      for (size_t b = 0; b < second.size() && partners[a] == no_partner; ++b) {
        if (!taken[b]) pairs.emplace_back(cost(a, b), a, b);
      }
    }
    std::ranges::sort(pairs);
    for (const auto& [value, a, b] : pairs) {
      if (value == HUGE_VAL || taken[b] || partners[a] != no_partner) continue;
      partners[a] = b;
      taken[b] = true;
    }
  };
  pair_by([&](size_t a, size_t b) {
    const bool is_chosen = !is_numbered(first[a]) || !is_numbered(second[b]);
    return is_chosen && are_namesakes(first[a], second[b]) ? 0 : HUGE_VAL;
  });
  pair_by(distance);
  pair_by([&](size_t a, size_t b) { return are_namesakes(first[a], second[b]) ? 0.0 : 1.0; });
  return partners;
}

enum class Move { none, channels_first, channels_last };

Shape moved(Shape extents, Move move) {
  if (move == Move::none || extents.rank() < 3) return extents;
  int64_t* pivot = move == Move::channels_first ? extents.end() - 1 : extents.begin() + 2;
  std::rotate(extents.begin() + 1, pivot, extents.end());
  return extents;
}

Tensor moved(const Tensor& tensor, Move move) {
  return tensor.view(moved(tensor.shape(), move), moved(tensor.strides(), move)).contiguous();
}

// The moves of the channel axis that give `shape` the form of `target`.
std::vector<Move> moves_onto(const Shape& shape, const Shape& target) {
  std::vector<Move> moves;
  for (const Move move : {Move::none, Move::channels_first, Move::channels_last}) {
    if (target.admits(moved(shape, move))) moves.push_back(move);
  }
  return moves;
}

Shape squeezed(const Shape& shape) {
  Shape result;
  for (const int64_t extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

// The input of `own`, as its partner in the other model takes it.
Tensor convert(Tensor tensor, const TensorInfo& own, const TensorInfo& partner) {
  if (partner.shape) {
    const std::vector<Move> moves = moves_onto(tensor.shape(), *partner.shape);
    if (!moves.empty()) tensor = moved(tensor, moves[0]);
  }
  if (!partner.quantization) {
    return own.quantization && is_float(partner.dtype) ? real_values(tensor, own) : tensor;
  }
  if (!own.quantization && !is_float(own.dtype)) return tensor;
  return quantized(real_values(tensor, own), partner);
}

double largest_error(std::span<const double> first, std::span<const double> second) {
  double largest = 0;
  for (size_t index = 0; index < first.size(); ++index) {
    const double a = first[index], b = second[index];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    largest = std::isnan(a - b) ? HUGE_VAL : std::max(largest, std::abs(a - b));
  }
  return largest;
}

// Where a shape fits both ways, as a cube does, `layouts_differ` lets the closer one count.
void measure(const Tensor& first, const Tensor& second, bool layouts_differ, Difference& result) {
  if (first.dtype() == DType::string || second.dtype() == DType::string) {
    const bool equal = first.dtype() == second.dtype() &&
                       std::ranges::equal(first.contiguous().values<std::string>(),
                                          second.contiguous().values<std::string>());
    if (equal) result.error = result.relative_error = 0;
    return;
  }
  const Tensor wanted = real_values(first, *result.first);
  const Tensor got = real_values(second, *result.second);
  std::vector<Move> moves = moves_onto(got.shape(), wanted.shape());
  if (moves.empty() && squeezed(got.shape()) == squeezed(wanted.shape())) moves = {Move::none};
  if (!layouts_differ && !moves.empty() && moves[0] == Move::none) moves.resize(1);
  for (const Move move : moves) {
    const double error = largest_error(wanted.values<double>(), moved(got, move).values<double>());
    if (error < result.error) {
      result.error = error;
      result.transposed = move != Move::none;
    }
  }
  double magnitude = 0;
  for (const double value : wanted.values<double>()) {
    if (std::isfinite(value)) magnitude = std::max(magnitude, std::abs(value));
  }
  result.relative_error = result.error == 0 ? 0 : result.error / magnitude;
}

std::vector<size_t> pair_inputs(const Model& first, const Model& second) {
  if (first.inputs().size() < second.inputs().size()) {
    misuse("the first model has {} inputs and the second {}", first.inputs().size(),
           second.inputs().size());
  }
  return pair_up(first.inputs(), second.inputs(), [&](size_t a, size_t b) {
    const TensorInfo &ours = first.inputs()[a], &theirs = second.inputs()[b];
    if (ours.shape && theirs.shape && !ours.shape->admits(*theirs.shape)) return HUGE_VAL;
    return ours.dtype == theirs.dtype ? 0.0 : 1.0;
  });
}

void run_afresh(const Model& model, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Model fresh = model.clone();
  fresh.reset_state();
  fresh.run(inputs, outputs, {.arranged = true});
}

// The names that the layers' outputs can be asked for by.
std::vector<std::string> tensor_names(const Inspection& inspection) {
  std::vector<std::string> names;
  for (const LayerInfo& layer : inspection.layers) {
    for (const TensorInfo& output : layer.outputs) {
      if (!output.name.empty()) names.push_back(output.name);
    }
  }
  return names;
}

}  // namespace

std::vector<TensorInfo> common_inputs(const Model& first, const Model& second) {
  std::vector<TensorInfo> inputs = first.inputs();
  const std::vector<size_t> partners = pair_inputs(first, second);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (partners[index] == no_partner) continue;
    TensorInfo& input = inputs[index];
    const TensorInfo& partner = second.inputs()[partners[index]];
    if (is_float(input.dtype) && partner.dtype != DType::string && !is_float(partner.dtype) &&
        !partner.quantization) {
      input.dtype = partner.dtype;
    }
    if (!input.shape) input.shape = partner.shape;
    if (!partner.shape) continue;
    const std::vector<Move> moves = moves_onto(*partner.shape, *input.shape);
    for (int axis = 0; !moves.empty() && axis < input.shape->rank(); ++axis) {
      (*input.shape)[axis] = std::max((*input.shape)[axis], moved(*partner.shape, moves[0])[axis]);
    }
  }
  return inputs;
}

std::vector<Difference> compare(const Model& first, const Model& second,
                                std::span<const Tensor> inputs) {
  std::vector<Tensor> wanted(first.outputs().size()), got(second.outputs().size());
  run_afresh(first, inputs, wanted);

  std::vector<Tensor> converted(second.inputs().size());
  bool layouts_differ = false;
  std::vector<size_t> partners = pair_inputs(first, second);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const size_t other = partners[index];
    if (other == no_partner) continue;
    converted[other] = convert(inputs[index], first.inputs()[index], second.inputs()[other]);
    layouts_differ = layouts_differ || converted[other].shape() != inputs[index].shape();
  }
  run_afresh(second, converted, got);

  const auto as_run = [](std::vector<TensorInfo> infos, const std::vector<Tensor>& tensors) {
    for (size_t index = 0; index < infos.size(); ++index)
      infos[index].shape = tensors[index].shape();
    return infos;
  };
  const std::vector<TensorInfo> firsts = as_run(first.outputs(), wanted);
  const std::vector<TensorInfo> seconds = as_run(second.outputs(), got);
  const Difference unpaired{.error = HUGE_VAL, .relative_error = HUGE_VAL};
  std::vector<Difference> differences(firsts.size(), unpaired);
  const auto difference = [&](size_t a, size_t b) {
    Difference found{firsts[a], seconds[b], false, HUGE_VAL, HUGE_VAL};
    measure(wanted[a], got[b], layouts_differ, found);
    return found;
  };
  partners = pair_up(firsts, seconds, [&](size_t a, size_t b) {
    return wanted[a].count() == got[b].count() ? difference(a, b).relative_error : HUGE_VAL;
  });
  for (size_t index = 0; index < firsts.size(); ++index) {
    differences[index].first = firsts[index];
    if (partners[index] != no_partner) differences[index] = difference(index, partners[index]);
  }
  for (size_t index = 0; index < seconds.size(); ++index) {
    if (std::find(partners.begin(), partners.end(), index) != partners.end()) continue;
    differences.emplace_back(unpaired).second = seconds[index];
  }
  return differences;
}

std::optional<Divergence> first_divergence(const ModelFile& first, const ModelFile& second,
                                           const std::vector<NamedTensor>& inputs,
                                           double tolerance) {
  const Inspection inspection = inspect(first.path, first.options);
  const std::vector<std::string> others = tensor_names(inspect(second.path, second.options));
  const std::set<std::string> known(others.begin(), others.end());
  std::vector<std::string> names = tensor_names(inspection);
  std::erase_if(names, [&](const std::string& name) { return !known.contains(name); });
  if (names.empty()) return std::nullopt;

  const auto open = [&](ModelFile file) {
    file.options.outputs = names;
    return Model::load(file.path, file.options);
  };
  ModelFile fed = first;
  for (const NamedTensor& input : inputs) fed.options.inputs.push_back(input.name);
  const Model model = open(fed);
  const std::vector<Difference> differences = compare(model, open(second), model.arrange(inputs));
  for (const LayerInfo& layer : inspection.layers) {
    for (const TensorInfo& output : layer.outputs) {
      const size_t index = std::find(names.begin(), names.end(), output.name) - names.begin();
      if (index < names.size() && differences[index].relative_error > tolerance) {
        return Divergence{layer, differences[index]};
      }
    }
  }
  return std::nullopt;
}

}  // namespace forerun
