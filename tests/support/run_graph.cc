#include "support/run_graph.h"

#include <cstdlib>

#include "backends/cpu/backend.h"
#include "passes/pipeline.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

Workers workers_for(const LoadOptions& options) {
  const char* threads = std::getenv("FORERUN_TEST_THREADS");
  if (options.threads != 0) return Workers(options.threads);
  return threads != nullptr ? Workers(std::stoi(threads)) : Workers::all();
}

}  // namespace

LoadOptions test_options(int threads) {
  const char* device = std::getenv("FORERUN_TEST_DEVICE");
  return {.device = device != nullptr ? device : "cpu", .threads = threads};
}

int trials(int count) {
  const char* thinning = std::getenv("FORERUN_TEST_THINNING");
  return thinning != nullptr ? static_cast<int>(divide_up(count, std::stoi(thinning))) : count;
}

Graph build_graph(const Types& inputs, const Build& build) {
  Builder builder(cpu::evaluate);
  Values values;
  for (const Type& type : inputs) values.push_back(builder.input(type));
  return builder.finish(values, build(values));
}

LoadedGraph::LoadedGraph(const Graph& graph, const LoadOptions& options)
    : devices_(options, workers_for(options)),
      executable_(make_executable(
          devices_.prepare(passes::optimize(graph, cpu::evaluate), cpu::evaluate), devices_)),
      output_count_(graph.outputs.size()) {}

std::vector<Tensor> LoadedGraph::run(const std::vector<Tensor>& inputs, Profile* profile) const {
  std::vector<Tensor> outputs(output_count_);
  std::vector<Stage::Input> given;
  std::vector<Tensor*> results;
  for (const Tensor& input : inputs) given.push_back({&input});
  for (Tensor& output : outputs) results.push_back(&output);
  Run context;
  context.workers = devices_.workers();
  context.profile = profile;
  executable_->run(given, results, context);
  return outputs;
}

std::vector<Tensor> run_graph(const std::vector<Tensor>& inputs, const Build& build) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  const Graph graph = build_graph(types, build);
  std::vector<Tensor> outputs = LoadedGraph(graph).run(inputs);
  if (test_options().device == "cpu") {
    const std::vector<Tensor> alone = LoadedGraph(graph, test_options(1)).run(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(same_bits(outputs[i], alone[i]));
  }
  return outputs;
}

std::string op_names(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes)
    names += (names.empty() ? "" : " ") + std::string(node.op.name());
  return names;
}

bool has_step(const std::string& op, const Tensor& x, const Build& build) {
  if (test_options().device != "cpu") return true;
  Profile profile;
  LoadedGraph(build_graph({Type::of(x)}, build)).run({x}, &profile);
  return std::any_of(profile.begin(), profile.end(),
                     [&](const StepTime& step) { return step.op == op; });
}

}  // namespace forerun::testing
