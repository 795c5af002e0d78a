// The layers in which Keras 2 wraps TensorFlow's functions and operators.
#pragma once

#include "import/keras/call.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {

Results tensorflow_function(Call& call);

}  // namespace forerun::import::keras
