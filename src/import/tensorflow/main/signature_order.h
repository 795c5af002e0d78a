// A signature keeps its tensors by key. This finds the order that the model was built with.
#pragma once

#include <string_view>

#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {

// Puts the inputs in the order of the arguments of the function that the signature calls. False if
// the file does not record one, as where that function takes a dictionary.
bool order_inputs(std::vector<SignatureTensor>& inputs, const SavedModel& model,
                  const Network& graph, Library& library);

// Puts the outputs in the order of a Keras 2 model's own, if `metadata` is its keras_metadata.pb
// or the object graph describes it.
void order_outputs(std::vector<SignatureTensor>& outputs, const SavedModel& model,
                   const Proto& metadata);

}  // namespace forerun::import::tensorflow
