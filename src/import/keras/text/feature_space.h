// A FeatureSpace that was saved by itself. Within a model, it has already left only its layers.
#pragma once

#include "core/function_ref.h"
#include "import/keras/architecture.h"

namespace forerun::import::keras {

// Makes it the model that it stands for, with an input for each feature. `read_layer` takes a
// layer's {class_name, config}.
void expand_feature_space(SavedLayer& space, FunctionRef<SavedLayer(Config)> read_layer);

}  // namespace forerun::import::keras
