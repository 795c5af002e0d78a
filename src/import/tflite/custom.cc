#include "import/tflite/custom.h"

#include "import/tflite/settings.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {

Values lower_custom(const CustomOperator& custom, Subgraph& subgraph,
                    const schema::OperatorRecord& record) {
  const std::span<const std::byte> options = subgraph.session().file.custom_options(record);
  CustomLayer layer{.attributes = custom_attributes(read_options(options).value_or(Attributes()))};
  if (!options.empty()) layer.attributes.push_back({"options", std::string(as_text(options))});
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
