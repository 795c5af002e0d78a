// Recognises a TensorIterator whose body is one recurrent cell, which is how most files hold a
// recurrent layer.
#pragma once

#include "import/openvino/operators.h"
#include "import/openvino/ops/port_map.h"

namespace forerun::import::openvino {

// The layer's results from one recurrent op, or none if its body does anything else.
Values lower_cell_loop(const Call& call, const Network& body, const PortMap& ports);

}  // namespace forerun::import::openvino
