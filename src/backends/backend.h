// What a device must provide to run parts of a model.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/run.h"
#include "graph/graph.h"

namespace forerun {

// A bound graph, ready to run. Several threads may run it at once.
class Program {
 public:
  virtual ~Program() = default;

  // The pointers are to contiguous host memory of the graph's input and output types, and no output
  // overlaps anything else.
  virtual void run(std::span<const void* const> inputs, std::span<void* const> outputs,
                   Run& run) const = 0;

  // Whether a GPU runs all of it, so that the host never reads through those pointers.
  virtual bool is_resident() const { return false; }
};

// One device as one model uses it. It owns what the model's programs share, such as weights in the
// device's own form, and outlives them. Calls to it come from one thread at a time, though programs
// may be running meanwhile.
class Backend {
 public:
  virtual ~Backend() = default;

  // Called at load on the graph and on each subgraph, after the passes and before large constants
  // are computed. May put weights into the device's own form.
  virtual Graph prepare(const Graph& graph) { return graph; }

  // Whether the device can run this node of a bound graph. The CPU takes what others leave.
  virtual bool claims(const Graph& graph, const Node& node) const = 0;

  // `graph` is bound: every type is static, every parameter is a literal, and no op is hosted. A
  // literal from the model has the same `data()` in all of its bound graphs.
  virtual std::unique_ptr<Program> compile(const Graph& graph) = 0;
};

}  // namespace forerun
