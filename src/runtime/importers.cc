#include "runtime/importers.h"

#include "core/fail.h"
#include "import/keras/importer.h"
#include "import/onnx/importer.h"
#include "import/openvino/importer.h"
#include "import/tensorflow/importer.h"
#include "import/tflite/importer.h"
#include "io/bytes.h"

namespace forerun {

std::span<const import::Importer* const> importers() {
  static const std::vector<const import::Importer*> all = {
      &import::keras::importer,

      &import::tflite::importer,

      &import::openvino::importer,

      &import::onnx::importer,

      &import::tensorflow::importer,
  };
  return all;
}

const import::Importer* importer_for(const import::Source& source) {
  for (const import::Importer* importer : importers()) {
    if (importer->recognizes(source)) return importer;
  }
  return nullptr;
}

ImportedModel import_model(const import::Source& source) {
  if (const import::Importer* importer = importer_for(source)) return importer->import(source);
  const std::string_view text = as_text(source.bytes);
  if (text.starts_with("version https://git-lfs")) {
    invalid("this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`");
  }
  invalid("{}; expected a Keras, TensorFlow, TFLite, OpenVINO IR or ONNX model",
          text.empty() ? "there is no model here" : "the content is in no known format");
}

}  // namespace forerun
