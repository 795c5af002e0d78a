#include "import/tensorflow/assertions.h"

#include "graph/control_flow.h"
#include "import/common/translator.h"

namespace forerun::import::tensorflow {

Value checked(Value x, const Assertions& assertions) {
  Builder& builder = x.builder();
  const std::shared_ptr<const Layer> outer = builder.layer();
  for (const auto& [holds, message, layer] : assertions) {
    builder.set_layer(layer);
    x = Translator::is_refused(x) || Translator::is_refused(holds)
            ? apply(op::Refused{}, {x, holds})
            : check(x, holds, message);
  }
  builder.set_layer(outer);
  return x;
}

}  // namespace forerun::import::tensorflow
