// Puts the weights that an archive has for a custom layer into the order of an .h5 file.
//
// That is the order in which the layers within it were made, but an archive sorts them by the
// attributes that hold them. What is left of the order is the numbers at the ends of their names.
#include <algorithm>
#include <charconv>

#include "core/fail.h"
#include "import/keras/call.h"
#include "import/keras/weights.h"

namespace forerun::import::keras {
namespace {

// "dense_3" is number 3 of "dense", which is itself number 0.
std::pair<std::string_view, int> split_number(const InnerLayer& layer) {
  const std::string_view name = layer.name;
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  int number = 0;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  const std::string_view stem = name.substr(0, digits);
  return {stem.substr(0, stem.find_last_not_of('_') + 1), number};
}

}  // namespace

std::vector<StoredWeight> in_order_of_making(const std::vector<InnerLayer>& layers) {
  std::map<std::string_view, std::multimap<int, const InnerLayer*>> kinds;
  std::map<std::string, const InnerLayer*> by_shape;
  for (const InnerLayer& layer : layers) {
    const auto [stem, number] = split_number(layer);
    const InnerLayer& like =
        *by_shape.emplace(to_string(layer.weights[0].array.shape()), &layer).first->second;
    if (split_number(like).first != stem) {
      unsupported(
          R"(the file does not say whether "{}" or "{}" within it was made first, so an extension )"
          "could mistake their weights; save the model as .h5, or {}",
          like.name, layer.name, export_advice);
    }
    kinds[stem].emplace(number, &layer);
  }

  // Each layer's place goes to the earliest of its kind, and statistics come after all else.
  std::vector<StoredWeight> trained, statistics;
  for (const InnerLayer& place : layers) {
    const std::string_view stem = split_number(place).first;
    const std::vector<StoredWeight>& weights =
        kinds[stem].extract(kinds[stem].begin()).mapped()->weights;
    const bool has_statistics = stem.ends_with("batch_normalization") && weights.size() >= 2;
    const auto middle = weights.end() - (has_statistics ? 2 : 0);
    trained.insert(trained.end(), weights.begin(), middle);
    statistics.insert(statistics.end(), middle, weights.end());
  }
  trained.insert(trained.end(), statistics.begin(), statistics.end());
  return trained;
}

}  // namespace forerun::import::keras
