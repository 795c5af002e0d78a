// Layers that turn raw numbers into features.
#include "import/common/ops/lookup.h"
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

Results rescaling(Call& call) {
  const Value scaled = call.x() * call.value(call.config.at("scale"), DType::float32);
  const Config& offset = call.config["offset"];
  const bool shifts = offset.is(Config::list) || offset.number(0) != 0;
  return {shifts ? scaled + call.value(offset, DType::float32) : scaled, call.mask()};
}

Value encode(const Call& call, Value indices, int64_t depth, std::string_view default_mode) {
  const Config& output_mode = call.config["output_mode"];
  const std::string_view mode = output_mode.text(default_mode);
  if (mode == "int") return call.config["wide_bins"].flag() ? cast(indices, DType::int64) : indices;
  if (mode == "one_hot" && indices.rank() > 1 && indices.extent(-1) == 1) {
    indices = squeeze(indices, {-1});
  }
  Builder& builder = call.builder();
  const Value hot =
      one_hot(indices, builder.scalar(DType::int32, static_cast<double>(depth)),
              builder.scalar(DType::float32, 1), builder.scalar(DType::float32, 0), -1);
  if (mode == "one_hot") return hot;
  // The tokens of a sample lie along the axis after the batch, however many axes follow.
  const int64_t axis = hot.has_rank() && hot.rank() > 3 ? 1 : -2;
  if (mode == "count") return reduce(Reduction::sum, hot, {axis});
  if (mode != "multi_hot" && mode != "binary") output_mode.refuse();
  return reduce(Reduction::max, hot, {axis});
}

Results category_encoding(Call& call) {
  if (call.argument(1, "count_weights")) call.argument(1, "count_weights").refuse();
  return encode(call, cast(call.input().value, DType::int32), call.config.at("num_tokens").count(),
                "multi_hot");
}

Results discretization(Call& call) {
  const Config& boundaries = call.config["bin_boundaries"];
  if (!boundaries) unsupported("its adapted boundaries are not in the config");
  const Value bins = count_bounds(call.x(), call.value(boundaries, DType::float32), false);
  return encode(call, bins, std::ssize(boundaries.items()) + 1, "int");
}

// Stretches each channel of each picture over the whole range, unless it is flat.
Results auto_contrast(Call& call) {
  const Config& range = call.config.at("value_range");
  const double bottom = range.item(0).number(), top = range.item(1).number();
  const Value x = call.x();
  const Value low = reduce(Reduction::min, x, {1, 2}, true);
  const Value spread = reduce(Reduction::max, x, {1, 2}, true) - low;
  return select(equal(spread, 0), x, (x - low) * ((top - bottom) / spread) + bottom);
}

}  // namespace

LayerKinds preprocessing_layers() {
  static constexpr LayerKind kinds[] = {
      {"AutoContrast", auto_contrast, 4},
      {"CategoryEncoding", category_encoding},
      {"Discretization", discretization},
      {"Rescaling", rescaling, 0, weights_of<0>, "scale"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
