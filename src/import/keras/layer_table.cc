#include "import/keras/layer_table.h"

#include <array>

namespace forerun::import::keras {
namespace {

auto layers() {
  return std::array{activation_layers(),    attention_layers(), convolution_layers(),
                    core_layers(),          merging_layers(),   normalization_layers(),
                    preprocessing_layers(), pooling_layers(),   recurrent_layers(),
                    reshaping_layers(),     resizing_layers(),  spectrogram_layers(),
                    tensorflow_layers(),    encoding_layers(),  text_layers()};
}

auto operations() { return std::array{array_operations(), elementwise_operations()}; }

const LayerKind* find(std::span<const LayerKinds> parts, std::string_view name) {
  for (const LayerKinds part : parts) {
    for (const LayerKind& kind : part) {
      if (kind.name == name) return &kind;
    }
  }
  return nullptr;
}

}  // namespace

const LayerKind* find_layer(std::string_view name) { return find(layers(), name); }

const LayerKind* find_operation(std::string_view name) { return find(operations(), name); }

std::string snake_case(const std::string& name) {
  const auto is_lower = [&](size_t index) { return name[index] >= 'a' && name[index] <= 'z'; };
  std::string snake;
  for (size_t index = 0; index < name.size(); ++index) {
    const bool upper = name[index] >= 'A' && name[index] <= 'Z';
    if (upper && index > 0 && (is_lower(index - 1) || is_lower(index + 1))) snake += '_';
    snake += upper ? static_cast<char>(name[index] - 'A' + 'a') : name[index];
  }
  return snake;
}

std::vector<std::string> layer_names() {
  std::vector<std::string> names = {"Functional", "InputLayer", "Sequential", "TimeDistributed"};
  for (const LayerKinds part : layers()) {
    for (const LayerKind& kind : part) names.emplace_back(kind.name);
  }
  for (const LayerKinds part : operations()) {
    for (const LayerKind& kind : part) names.push_back("ops." + std::string(kind.name));
  }
  return names;
}

}  // namespace forerun::import::keras
