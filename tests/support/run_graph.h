// Builds a graph and runs it as a loaded model would be run: through the passes, binding and a back
// end. The environment variable FORERUN_TEST_DEVICE names the device, which is "cpu" by default.
// FORERUN_TEST_THREADS sets what "all threads" means, whatever the machine has.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/builder.h"
#include "runtime/stage.h"

namespace forerun::testing {

using Build = std::function<Values(const Values& inputs)>;

LoadOptions test_options(int threads = 0);

// How many of a test's random cases to run: all, or one in FORERUN_TEST_THINNING. Each case costs a
// software GPU a shader to compile.
int trials(int count);

Graph build_graph(const Types& inputs, const Build& build);

class LoadedGraph {
 public:
  explicit LoadedGraph(const Graph& graph, const LoadOptions& options = test_options());

  std::vector<Tensor> run(const std::vector<Tensor>& inputs, Profile* profile = nullptr) const;

 private:
  Devices devices_;
  std::unique_ptr<Stage> executable_;
  size_t output_count_;
};

// Runs on all threads. On the CPU it also fails the test unless one thread gives the same bits.
std::vector<Tensor> run_graph(const std::vector<Tensor>& inputs, const Build& build);

// The names of the graph's ops, in order and with spaces between: "Conv Pool".
std::string op_names(const Graph& graph);

// Whether a graph comes down to such a step on the CPU. It is true of any other device.
bool has_step(const std::string& op, const Tensor& x, const Build& build);

}  // namespace forerun::testing
