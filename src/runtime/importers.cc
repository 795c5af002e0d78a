#include "runtime/importers.h"

#include "import/keras/importer.h"
#include "import/onnx/importer.h"
#include "import/openvino/importer.h"
#include "import/tensorflow/importer.h"
#include "import/tfjs/importer.h"
#include "import/tflite/importer.h"
#include "import/torch/importer.h"
#include "io/bytes.h"
#include "runtime/foreign_formats.h"

namespace forerun {

std::span<const import::Importer* const> importers() {
  static const std::vector<const import::Importer*> all = {
      &import::tfjs::importer,  // Its files hold those of Keras and of TensorFlow.

      &import::torch::importer,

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
  refuse_content(as_text(source.bytes));
}

}  // namespace forerun
