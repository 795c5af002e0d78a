// How the ports of a TensorIterator, a Loop or an If connect to a body.
#pragma once

#include <optional>
#include <vector>

#include "import/openvino/network.h"

namespace forerun::import::openvino {

// Each iteration takes, or gives, |stride| indices of one axis. A negative stride goes backwards.
struct Slicing {
  int64_t axis;
  int64_t stride;
  // The part of an input's axis that is walked, as the bounds of a slice.
  int64_t start;
  int64_t end;
};

struct PortMap {
  struct Input {
    size_t operand;
    size_t parameter;
    std::optional<Slicing> slicing;
    std::optional<Endpoint> next;  // Where a back edge takes its next value from.
  };
  struct Output {
    Endpoint source;
    std::optional<Slicing> slicing;  // Without it, the value of the last iteration.
  };

  // `name` is that of the layer's child element.
  PortMap(const IrLayer& layer, const Network& body, const char* name);

  std::vector<Input> inputs;
  std::vector<Output> outputs;  // One for each of the layer's.
  // A Loop's Parameter for the number of the iteration, and its result that says whether to go on.
  std::optional<size_t> counter;
  std::optional<Endpoint> condition;
};

}  // namespace forerun::import::openvino
