#include "import/keras/layer_table.h"

#include "import/common/operator_table.h"

namespace forerun::import::keras {
namespace {

const OperatorTable<LayerKind>& layers() {
  static const OperatorTable<LayerKind> table{
      activation_layers(), attention_layers(),     convolution_layers(), core_layers(),
      dense_layers(),      encoding_layers(),      lambda_layers(),      merging_layers(),
      noise_layers(),      normalization_layers(), pooling_layers(),     preprocessing_layers(),
      recurrent_layers(),  reshaping_layers(),     resizing_layers(),    spectrogram_layers(),
      tensorflow_layers(), text_layers(),          toolkit_layers()};
  return table;
}

const OperatorTable<LayerKind>& operations() {
  static const OperatorTable<LayerKind> table{array_operations(), elementwise_operations(),
                                              window_operations()};
  return table;
}

}  // namespace

const LayerKind* find_layer(std::string_view name) { return layers().find(name); }

const LayerKind* find_operation(std::string_view name) { return operations().find(name); }

Values values_of(const std::vector<Masked>& tensors) {
  Values all;
  for (const Masked& tensor : tensors) all.push_back(tensor.value);
  return all;
}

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
  layers().append_names(names);
  operations().append_names(names, "ops.");
  return names;
}

}  // namespace forerun::import::keras
