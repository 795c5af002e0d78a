// Layers that turn numbers into categories, and categories into vectors.
#include "import/common/ops/lookup.h"
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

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

}  // namespace

LayerKinds encoding_layers() {
  static constexpr LayerKind kinds[] = {
      {"CategoryEncoding", category_encoding},
      {"Discretization", discretization},
  };
  return kinds;
}

}  // namespace forerun::import::keras
