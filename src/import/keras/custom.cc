#include "import/keras/custom.h"

namespace forerun::import::keras {
namespace {

// Flattens numbers and lists of them, and gives false on anything else.
bool add_numbers(const Config& value, std::vector<double>& numbers) {
  if (value.is(Config::boolean)) {
    numbers.push_back(value.flag() ? 1 : 0);
  } else if (value.is(Config::whole) || value.is(Config::real)) {
    numbers.push_back(value.number());
  } else if (!value.is(Config::list)) {
    return false;
  }
  for (const Config& item : value.items()) {
    if (!add_numbers(item, numbers)) return false;
  }
  return true;
}

// The entries of an inner dictionary are named "outer.inner".
void add_attributes(const Config& entries, const std::string& prefix, CustomLayer& custom) {
  for (const Config& entry : entries.items()) {
    if (entry.is(Config::dict)) {
      add_attributes(entry, prefix + entry.key() + ".", custom);
    } else if (entry && !entry.is(Config::tensor)) {
      std::vector<double> numbers;
      if (!add_numbers(entry, numbers)) numbers.clear();
      custom.attributes.push_back({prefix + entry.key(),
                                   entry.is(Config::string) ? entry.text() : to_string(entry),
                                   numbers});
    }
  }
}

void add_weights(const SavedLayer& layer, CustomLayer& custom) {
  if (layer.weights_error) throw Error(*layer.weights_error);
  for (const StoredWeight& weight : layer.weights) {
    const bool is_wide = weight.array.dtype() == DType::float64;
    custom.weights.emplace_back(std::to_string(custom.weights.size()),
                                is_wide ? weight.array : weight.array.cast(DType::float32));
  }
  for (const SavedLayer& child : layer.children) add_weights(child, custom);
}

}  // namespace

const CustomOperator* find_custom(const LoadOptions& options, const SavedLayer& layer) {
  const std::string_view kind = layer.class_name;
  return import::find_custom(
      options, {kind == "Lambda" ? layer.name : kind, kind, kind.substr(kind.rfind('>') + 1)});
}

const CustomOperator* find_mask_operator(const LoadOptions& options, const CustomOperator& custom) {
  return import::find_custom(options, {custom.name + ".compute_mask"});
}

CustomLayer describe(const SavedLayer& layer, const Arguments& arguments) {
  CustomLayer custom;
  add_attributes(layer.config, "", custom);
  add_attributes(arguments.keywords, "", custom);
  add_weights(layer, custom);
  return custom;
}

}  // namespace forerun::import::keras
