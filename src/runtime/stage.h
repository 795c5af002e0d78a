// One stretch of a run: a segment that is bound to shapes, or a node that the runtime runs itself.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "backends/backend.h"
#include "runtime/devices.h"

namespace forerun {

class Stage {
 public:
  struct Input {
    const Tensor* tensor = nullptr;
    Tensor* spare = nullptr;  // The same tensor if nothing reads it later, so that it can be taken.

    Tensor take() const { return spare != nullptr ? std::exchange(*spare, {}) : *tensor; }
    void release() const {
      if (spare != nullptr) *spare = {};
    }
  };
  using Inputs = std::span<const Input>;
  using Results = std::span<Tensor* const>;

  virtual ~Stage() = default;

  // An input may have any strides, and an absent one is not allocated. A result is contiguous,
  // unless it is a key-value cache. A segment writes into one that is allocated already, which must
  // have the right type and shape.
  virtual void run(Inputs inputs, Results results, Run& run) const = 0;

  struct Resident {
    std::shared_ptr<const Program> program;
    Types results;
  };
  // The program for contiguous inputs of these shapes, if one GPU program does all. Otherwise it is
  // null. The inputs' elements are not read.
  virtual Resident resident(Inputs /*inputs*/) const { return {}; }
};

// The stage for a graph in which all shapes follow from the shapes of the inputs, and from the
// values of those inputs that parameters are computed from.
std::unique_ptr<Stage> make_segment(Graph graph, Devices& devices);

// The stage for a node whose op is hosted.
std::unique_ptr<Stage> make_hosted(const Graph& graph, const Node& node, Devices& devices);

// The stage for any prepared graph.
std::unique_ptr<Stage> make_executable(const Graph& graph, Devices& devices);

// Gives `result` the value `tensor`: as a copy into it, if it is allocated already.
void deliver(Tensor tensor, Tensor& result);
// Allocates `result`, or checks it if it is allocated already.
void make_room(const Type& type, Tensor& result);

}  // namespace forerun
