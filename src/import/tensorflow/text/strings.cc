// Operators on strings.
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {

Operators string_operators() { return {}; }

}  // namespace forerun::import::tensorflow
