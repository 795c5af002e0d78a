// The <pre-process> element, with the means that are subtracted from one input.
#pragma once

#include "graph/builder.h"
#include "import/openvino/network.h"
#include "import/openvino/weights.h"

namespace forerun::import::openvino {

// The index of the layer that the element belongs to.
size_t preprocessed_input(pugi::xml_node element, const Network& network);

// Each channel has one mean, or a picture of them in the weights.
Value subtract_means(pugi::xml_node element, Weights& weights, Value x);

}  // namespace forerun::import::openvino
