#include "import/tensorflow/main/guesses.h"

#include <algorithm>

#include "import/tensorflow/messages.h"

namespace forerun::import::tensorflow {
namespace {

bool is_for_training(const NodeDef& node) {
  return node.op.find("Grad") != std::string_view::npos ||
         node.op.find("Apply") != std::string_view::npos;
}

}  // namespace

bool may_be_output(const NodeDef& node) {
  constexpr std::string_view others[] = {"Assert", "Assign", "Const", "NoOp", "Placeholder", "Var"};
  return std::none_of(std::begin(others), std::end(others),
                      [&](std::string_view kind) { return node.op.starts_with(kind); });
}

DType declared_dtype(const NodeDef& node, int result) {
  for (const std::string_view name : {"output_types", "component_types", "Tdense", "Tout"}) {
    const Ints codes =
        node.attribute(name).message(attribute_field::list).integers(attribute_field::type);
    if (result < std::ssize(codes)) return read_dtype(codes[result]);
  }
  for (const std::string_view name : {"dtype", "out_type", "output_type", "DstT", "Tout", "T"}) {
    const Proto value = node.attribute(name);
    if (value.has(attribute_field::type)) return read_dtype(value.integer(attribute_field::type));
  }
  const bool is_picture =
      node.op == "DecodeJpeg" || node.op == "DecodeGif" || node.op == "DecodeBmp";
  return is_picture                              ? DType::uint8
         : node.op == "DecodeWav" && result == 1 ? DType::int32
                                                 : DType::float32;
}

std::string_view advice_for(const Network& graph, std::string_view library, bool guesses_outputs) {
  if (library.find("XlaCallModule") != std::string_view::npos) {
    return "XlaCallModule is what JAX exports, and holds a whole program in StableHLO: save a "
           "Keras "
           "model as .keras, and convert any other to TFLite or ONNX";
  }
  if (guesses_outputs && std::ranges::any_of(graph.nodes, is_for_training)) {
    return "this is a training graph, so name its results with --output";
  }
  const auto reads_data = [](const NodeDef& node) {
    return node.op.starts_with("Decode") || node.op.starts_with("Parse") ||
           node.op.starts_with("IteratorGetNext") || node.op.starts_with("QueueDequeue");
  };
  if (!std::ranges::any_of(graph.nodes, reads_data)) return {};
  return "to skip a decoder or an input pipeline, feed the tensor after it with --input";
}

}  // namespace forerun::import::tensorflow
