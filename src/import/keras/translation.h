// Walks a model's layers in the order of their dependencies, and lowers each call.
#pragma once

#include "import/common/translator.h"
#include "import/keras/architecture.h"

namespace forerun::import::keras {

// Users know a tensor by the name of its layer: "lstm", "lstm:1" for its second output, "lstm#1"
// for its second call, and "encoder/lstm" within a nested model.
void translate(const SavedLayer& model, Translator& translator);

}  // namespace forerun::import::keras
