#include "import/onnx/importer.h"

#include "import/onnx/fields.h"
#include "import/onnx/operators.h"
#include "import/onnx/scope.h"

namespace forerun::import::onnx {
namespace {

// Writers put the IR version, field 1, first. It is at least 3 in a model with opsets, while a
// SavedModel has 1 in the same place. That much is left even of a file that is cut short.
bool recognizes(const Source& source) {
  const std::span<const std::byte> bytes = source.bytes;
  if (bytes.size() < 2) return false;
  if (bytes[0] == std::byte{0x08}) return bytes[1] >= std::byte{3} && bytes[1] < std::byte{64};
  try {
    const Proto message(bytes);
    return message.integer(model_field::ir_version) >= 3 && message.has(model_field::graph) &&
           message.has(model_field::opset_import);
  } catch (const Error&) {
    return false;
  }
}

ImportedModel import_model(const Source& source) {
  const ModelDef model = parse_model(source.bytes);
  Translator translator(source);
  Scope::Import import{model, translator, {translator.builder(), *source.files}};
  Scope(import).run_model();
  const auto opset = model.opsets.find("");
  translator.set_metadata(model.metadata);
  return translator.finish(
      opset == model.opsets.end() ? "ONNX" : fmt::format("ONNX opset {}", opset->second));
}

}  // namespace

const Importer importer{"ONNX", recognizes, import_model, operator_names};

}  // namespace forerun::import::onnx
