// Operators on ragged tensors.
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {

Operators ragged_operators() { return {}; }

}  // namespace forerun::import::tensorflow
