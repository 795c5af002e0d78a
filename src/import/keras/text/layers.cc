// The layers that take strings.
#include "import/keras/layer_table.h"

namespace forerun::import::keras {

LayerKinds text_layers() { return {}; }

}  // namespace forerun::import::keras
