#include "import/tflite/custom.h"

#include <flatbuffers/flexbuffers.h>

#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

template <class List>
std::vector<double> listed_numbers(const List& list) {
  std::vector<double> numbers;
  for (size_t index = 0; index < list.size(); ++index) {
    if (!list[index].IsNumeric() && !list[index].IsBool()) return {};
    numbers.push_back(list[index].AsDouble());
  }
  return numbers;
}

std::vector<double> numbers_of(flexbuffers::Reference value) {
  if (value.IsNumeric() || value.IsBool()) return {value.AsDouble()};
  if (value.IsTypedVector()) return listed_numbers(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return listed_numbers(value.AsFixedTypedVector());
  return value.IsUntypedVector() ? listed_numbers(value.AsVector()) : std::vector<double>();
}

void add_options(std::span<const std::byte> bytes, CustomLayer& layer) {
  if (bytes.empty()) return;
  const std::string options(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto* data = reinterpret_cast<const uint8_t*>(options.data());
  if (std::vector<uint8_t> visited; flexbuffers::VerifyBuffer(data, options.size(), &visited)) {
    const flexbuffers::Map map = flexbuffers::GetRoot(data, options.size()).AsMap();
    for (size_t index = 0; index < map.size(); ++index) {
      const flexbuffers::Reference value = map.Values()[index];
      layer.attributes.push_back(
          {map.Keys()[index].AsKey(), value.AsString().str(), numbers_of(value)});
    }
  }
  layer.attributes.push_back({"options", options});
}

}  // namespace

Values lower_custom(const CustomOperator& custom, Subgraph& subgraph,
                    const schema::OperatorRecord& record) {
  CustomLayer layer;
  add_options(subgraph.session().file.custom_options(record), layer);
  for (const int64_t output : to_ints(record.outputs())) {
    if (subgraph.is_complex(output)) unsupported("a custom operator cannot give a complex tensor");
    const schema::TensorRecord& tensor = subgraph.tensor(output);
    // The converter gives no shape to what an unknown operator computes.
    const Shape shape = open_shape_of_record(tensor);
    layer.outputs.push_back(
        {"", dtype_of_record(tensor), shape.rank() > 0 ? std::optional(shape) : std::nullopt});
  }
  Values operands;
  for (const int64_t input : to_ints(record.inputs())) {
    if (input != -1) operands.push_back(subgraph.raw(input));
  }
  return apply_custom(custom, layer, subgraph.builder(), operands, layer.outputs.size());
}

}  // namespace forerun::import::tflite
