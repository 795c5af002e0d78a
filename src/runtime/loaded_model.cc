#include "runtime/loaded_model.h"

#include <algorithm>

#include "core/fail.h"
#include "passes/costly_constants.h"
#include "passes/pipeline.h"
#include "passes/shared_weights.h"
#include "runtime/loading.h"
#include "runtime/stages/decoding.h"
#include "runtime/stages/specializing.h"

namespace forerun {
namespace {

// The options for each entry point. Cuts and shapes are the first one's alone.
std::vector<LoadOptions> options_by_entry(const LoadOptions& options) {
  std::vector<LoadOptions> all{options};
  for (const std::string& name : options.signatures) {
    if (std::ranges::count(all, name, &LoadOptions::signature) > 0) continue;
    LoadOptions& further = all.emplace_back(options);
    further.signature = name;
    further.inputs.clear();
    further.outputs.clear();
    further.shapes.clear();
  }
  // Each import is told of all, as what one signature assigns is state in the others too.
  for (LoadOptions& entry : all) {
    if (all.size() > 1 && std::ranges::count(entry.signatures, options.signature) == 0)
      entry.signatures.push_back(options.signature);
  }
  return all;
}

}  // namespace

std::vector<size_t> add_variables(std::vector<Variable>& all, const import::ImportedModel& model) {
  const size_t earlier = all.size();
  std::vector<size_t> indices;
  for (size_t i = 0; i < model.initial_state.size(); ++i) {
    std::string name = i < model.state_names.size() ? model.state_names[i] : "";
    const Type type = model.specializer
                          ? Type{model.initial_state[i].dtype()}
                          : model.graph.type(model.graph.inputs[model.inputs.size() + i]);
    const size_t found = std::ranges::find(all, name, &Variable::name) - all.begin();
    if (found < earlier) {
      if (all[found].type != type) {
        unsupported(R"(the variable "{}" is {} in one signature and {} in another)", name,
                    all[found].type, type);
      }
      indices.push_back(found);
      continue;
    }
    if (name.empty() || found < all.size())
      name = fmt::format("{}_{}", name.empty() ? "state" : name, all.size());
    indices.push_back(all.size());
    all.push_back({name, type, model.initial_state[i].clone()});
  }
  return indices;
}

LoadedModel::LoadedModel(Loading& loading, LoadReport* report)
    : name(loading.name()),
      device(loading.options().device),
      memory_limit(loading.options().memory_limit),
      seeds{loading.options().seed},
      devices(loading.options(), report != nullptr ? &report->near_misses : nullptr) {
  try {
    const Evaluator evaluator = loading.evaluator(devices.evaluator().near_misses());
    std::vector<Graph> graphs;
    for (const LoadOptions& options : options_by_entry(loading.options())) {
      import::ImportedModel model = loading.import(options);
      if (!entries.empty() && std::ranges::count(signatures, options.signature) == 0) {
        misuse(R"(the model has no signature "{}")", options.signature);
      }
      if (entries.empty()) {
        format = model.format;
        metadata = std::move(model.metadata);
        signatures = model.signatures;
      }
      state_is_doubtful =
          state_is_doubtful || (model.state_is_doubtful && !model.initial_state.empty());
      entries.push_back({options.signature, model.inputs, model.ignored_inputs,
                         std::make_shared<const std::vector<TensorInfo>>(model.outputs),
                         model.input_order_known || options.inputs.size() >= model.inputs.size(),
                         add_variables(variables, model), model.specializer});
      if (model.specializer) continue;
      graphs.push_back(passes::optimize(
          passes::postpone_costly_constants(std::move(model.graph), evaluator), evaluator));
    }
    if (!graphs.empty()) {
      graphs = passes::with_shared_weights(std::move(graphs), evaluator, [&](Graph graph) {
        return devices.prepare(std::move(graph), evaluator);
      });
      if (report != nullptr) report->graph = to_string(graphs[0]);
    }
    auto graph = graphs.begin();
    for (EntryPoint& entry : entries) {
      if (entry.specializer) {
        entry.executable = make_specializing(entry.specializer, devices);
        continue;
      }
      entry.executable = make_executable(*graph, devices);
      entry.last_logits = make_last_logits(*graph++, *entry.outputs, devices);
    }
  } catch (const Error& error) {
    throw error.within(name);
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::limit, "{}: out of memory", name);
  }
  files = loading.files();
}

std::shared_ptr<ModelState> LoadedModel::initial_state() const {
  auto state = std::make_shared<ModelState>();
  for (const Variable& variable : variables) state->tensors.push_back(variable.initial);
  return state;
}

}  // namespace forerun
