// Layers that turn numbers and strings into categories, and categories into vectors.
#include "import/keras/text/encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/strings.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/operators.h"
#include "text/hashing.h"

namespace forerun::import::keras {
namespace {

Value one_hot_vectors(Value indices, int64_t depth) {
  Builder& builder = indices.builder();
  return one_hot(indices, builder.integers({depth}), builder.scalar(DType::float32, 1),
                 builder.scalar(DType::float32, 0), -1);
}

// The tokens of a sample lie along the axis after the batch, however many axes follow.
int64_t token_axis(Value hot) { return hot.has_rank() && hot.rank() > 3 ? 1 : -2; }

Results category_encoding(Call& call) {
  const Value indices = cast(call.input().value, DType::int32);
  const int64_t depth = call.config.at("num_tokens").count();
  const Config& weights = call.argument(1, "count_weights");
  if (!weights) return encode(encoding_of(call, "multi_hot"), indices, depth);
  if (encoding_of(call) != Encoding::count) weights.refuse();
  const Value hot =
      one_hot_vectors(indices, depth) * unsqueeze(as_float(call.value(weights)), {-1});
  return reduce(Reduction::sum, hot, {token_axis(hot)});
}

// Keras 2 keeps what `adapt` saw as sorted values, each with its weight. The boundaries are their
// quantiles, unless there are fewer values than bins.
Value adapted_boundaries(Call& call) {
  const Tensor summary = call.weight("summary", Shape{2, Shape::free}).tensor();
  const std::span values = summary.values<float>().first(summary.shape()[1]);
  if (values.empty()) invalid("it has no boundaries, and has not been adapted");
  const double step = 1 / static_cast<double>(call.config.at("num_bins").count());
  std::vector<float> boundaries(values.begin(), values.end() - 1);
  if (static_cast<double>(values.size()) * step >= 1) {
    std::vector<float> shares(values.size());
    std::partial_sum(values.data() + values.size(), values.data() + 2 * values.size(),
                     shares.begin());
    for (const float total = shares.back(); float& share : shares) share /= total;
    boundaries.resize(static_cast<size_t>(std::ceil(1 / step)) - 1);
    for (double bin = 0; float& boundary : boundaries) {
      const double share = step + step * bin++;
      const size_t above = std::ranges::upper_bound(shares, share) - shares.begin();
      const size_t low = std::max<size_t>(above, 1) - 1, high = std::min(above, values.size() - 1);
      const double fraction =
          low == high ? 0 : (share - shares[low]) / (double{shares[high]} - shares[low]);
      boundary = static_cast<float>(
          std::lerp<double, double, double>(values[low], values[high], fraction));
    }
  }
  return call.builder().constant(Tensor::of<float>({std::ssize(boundaries)}, boundaries));
}

Results discretization(Call& call) {
  const Config& given = call.config["bin_boundaries"];
  const Value boundaries = given ? call.value(given, DType::float32) : adapted_boundaries(call);
  const Value bins = count_bounds(call.x(), boundaries, false);
  return encode(encoding_of(call),
                call.config["wide_bins"].flag() ? cast(bins, DType::int64) : bins,
                boundaries.extent(0) + 1);
}

WeightCount summary_weight(const Config& config) { return {0, config["bin_boundaries"] ? 0 : 1}; }

Value as_key(Value x) { return x.dtype() == DType::string ? x : cast(x, DType::int64); }

Value encode_bins(const Call& call, Value bins, int64_t depth) {
  const Encoding encoding = encoding_of(call);
  const DType stated = number_type(call.config["dtype"]);
  return cast(encode(encoding, bins, depth),
              encoding == Encoding::index && is_float(stated) ? DType::int64 : stated);
}

// A number is hashed as its digits. The value to mask has bin 0 to itself.
Results hashing(Call& call) {
  const Value x = as_key(call.input().value);
  const int64_t bins = call.config.at("num_bins").count();
  const Config& mask = call.config["mask_value"];
  const bool masks = mask && bins > 1;
  const op::HashStrings hash{.buckets = masks ? bins - 1 : bins, .key = salt_of(call)};
  const Value hashes = apply(hash, {cast(x, DType::string)});
  if (!masks) return encode_bins(call, hashes, bins);
  const Value given = call.input().value;
  const Value masked = mask.is(Config::string)
                           ? call.builder().constant(string_tensor({}, {mask.text()}))
                           : call.value(mask, given.dtype());
  return encode_bins(call, select(equal(given, masked), 0, hashes + 1), bins);
}

Results hashed_crossing(Call& call) {
  const Value first = call.input().value;
  Values operands{reduce_all(Reduction::product, shape_of(first))};
  for (const Masked& input : call.inputs()) {
    operands.insert(operands.end(), {Value(), reshape(as_key(input.value), Ints{-1, 1})});
  }
  const int64_t bins = call.config.at("num_bins").count();
  const Value hashes = call.builder().add(op::CrossFeatures{.buckets = bins}, operands)[1];
  return encode_bins(call, reshape(hashes, shape_of(first)), bins);
}

// The layer with which a FeatureSpace joins its features.
Results join_features(Call& call) {
  Values parts;
  for (const Masked& input : call.inputs()) parts.push_back(as_float(input.value));
  return concat(parts, call.config["axis"].integer(-1));
}

}  // namespace

Encoding encoding_of(const Call& call, std::string_view otherwise) {
  constexpr std::pair<std::string_view, Encoding> names[] = {
      {"int", Encoding::index},           {"one_hot", Encoding::one_hot},
      {"multi_hot", Encoding::multi_hot}, {"binary", Encoding::multi_hot},
      {"count", Encoding::count},         {"tf_idf", Encoding::tf_idf},
      {"tf-idf", Encoding::tf_idf}};
  const Config& mode = call.config["output_mode"];
  for (const auto& [name, encoding] : names) {
    if (name == mode.text(otherwise)) return encoding;
  }
  mode.refuse();
}

Ints salt_of(const Call& call) {
  const Ints salt = call.config["salt"].integers();
  return salt.size() == 1 ? Ints(2, salt[0]) : salt;
}

Value encode(Encoding encoding, Value indices, int64_t depth) {
  constexpr int64_t few_tokens = 4;
  if (encoding == Encoding::index) return indices;
  if (encoding == Encoding::one_hot) {
    const bool is_column = indices.rank() > 1 && indices.extent(-1) == 1;
    return one_hot_vectors(is_column ? squeeze(indices, {-1}) : indices, depth);
  }
  const bool only_marks = encoding == Encoding::multi_hot;
  if (indices.has_rank() && indices.rank() == 2 &&
      (indices.extent(1) == Shape::free || indices.extent(1) > few_tokens)) {
    Builder& builder = indices.builder();
    return tensorflow::lower_operator(
        "DenseBincount", {{"binary_output", int64_t{only_marks ? 1 : 0}}},
        {select(less(indices, 0), static_cast<double>(depth), indices), builder.integers({depth}),
         builder.constant(Tensor(DType::float32, {0}))})[0];
  }
  const Value hot = one_hot_vectors(indices, depth);
  return reduce(only_marks ? Reduction::max : Reduction::sum, hot, {token_axis(hot)});
}

// A sparse result is given as the dense one that it stands for.
LayerKinds encoding_layers() {
  static constexpr LayerKind kinds[] = {
      {.name = "CategoryEncoding", .lower = category_encoding, .ignored = "sparse"},
      {.name = "Discretization",
       .lower = discretization,
       .weights = summary_weight,
       .ignored = "epsilon num_bins sparse"},
      {.name = "HashedCrossing", .lower = hashed_crossing, .ignored = "sparse"},
      {.name = "Hashing", .lower = hashing, .ignored = "sparse"},
      {"TFDConcat", join_features},
      {"TFDIdentity", [](Call& call) { return Results(call.input().value); }},
  };
  return kinds;
}

}  // namespace forerun::import::keras
