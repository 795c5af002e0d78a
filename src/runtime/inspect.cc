#include "forerun/inspect.h"

#include <algorithm>

#include "core/fail.h"
#include "forerun/model.h"
#include "import/common/layer_table.h"
#include "runtime/conform.h"
#include "runtime/loading.h"
#include "runtime/model_run.h"

namespace forerun {
namespace {

Inspection read_layers(const std::string& path, const LoadOptions& options,
                       const InputShapes& shapes) {
  Loading loading(path, options);
  import::LayerTable table(shapes);
  std::string problem;
  import::ImportedModel model;
  try {
    model = loading.import(loading.options(), &table);
  } catch (const Error& error) {
    if (table.inspection().format.empty()) throw error.within(loading.name());
    problem = error.within(loading.name()).what();
  }
  Inspection inspection = table.inspection();
  inspection.problem = problem;
  for (size_t index = 0; index < std::min(model.outputs.size(), inspection.outputs.size());
       ++index) {
    inspection.outputs[index].labels = model.outputs[index].labels;
  }
  inspection.metadata = model.metadata;
  inspection.signatures = model.signatures;
  std::vector<Variable> variables;
  add_variables(variables, model);
  for (const Variable& variable : variables) {
    inspection.state.push_back({variable.name, variable.type.dtype, variable.type.shape});
  }
  inspection.state_is_doubtful = model.state_is_doubtful && !variables.empty();
  inspection.input_order_known = model.input_order_known;
  return inspection;
}

// The shapes that were given, and a batch of one for the other inputs.
InputShapes settle_shapes(const std::vector<TensorInfo>& inputs, const InputShapes& given) {
  InputShapes shapes;
  for (const TensorInfo& input : inputs) {
    if (input.shape && input.shape->rank() > 0 && (*input.shape)[0] == Shape::free) {
      shapes.emplace(input.name, *input.shape).first->second[0] = 1;
    }
  }
  for (const auto& [name, shape] : given) {
    const TensorInfo* input = find_tensor(inputs, name);
    if (input == nullptr) misuse("a shape must name one of the {} inputs", inputs.size());
    if (input->shape && !input->shape->admits(shape)) {
      misuse("the input \"{}\" is given the shape {}, expected {}", input->name, shape,
             *input->shape);
    }
    shapes[input->name] = shape;
  }
  return shapes;
}

// Runs the model once on zeros. A layer that was fused into another runs where that one does.
void find_devices(const Model& model, const InputShapes& shapes, std::vector<LayerInfo>& layers) {
  std::vector<Tensor> zeros;
  for (const TensorInfo& input : model.inputs()) {
    const auto shape = shapes.contains(input.name) ? shapes.at(input.name) : input.shape;
    if (!shape || !shape->is_static()) return;
    zeros.push_back(Tensor::zeros(input.dtype, *shape));
  }
  std::map<std::string, std::string> devices;
  for (const StepTime& step : model.profile(zeros)) devices[step.name] = step.device;
  for (LayerInfo& layer : layers) {
    if (devices.contains(layer.name)) {
      layer.device = devices[layer.name];
    } else if (!layer.from_layers.empty()) {
      layer.device = layers[layer.from_layers[0]].device;
    }
  }
}

std::vector<Tensor> zeros_for(const std::vector<TensorInfo>& inputs, const InputShapes& shapes) {
  std::vector<Tensor> zeros;
  for (const TensorInfo& input : inputs) {
    std::optional<Shape> shape = shapes.contains(input.name) ? shapes.at(input.name) : input.shape;
    if (!shape) misuse(R"(the file leaves the rank of the input "{}" open)", input.name);
    std::replace(shape->begin(), shape->end(), Shape::free, int64_t{1});
    zeros.push_back(Tensor::zeros(input.dtype, *shape));
  }
  return zeros;
}

}  // namespace

Optimized inspect_optimized(const std::filesystem::path& path, const LoadOptions& options,
                            const InputShapes& shapes) {
  LoadReport report;
  const LoadedModel model = [&] {
    Loading loading(path, options);
    return LoadedModel(loading, &report);
  }();
  const EntryPoint& entry = model.entries[0];
  const InputShapes settled = settle_shapes(entry.inputs, shapes);
  Optimized optimized{report.graph};
  try {
    std::vector<Tensor> outputs(entry.outputs->size());
    run_model(model, entry, *model.initial_state(), zeros_for(entry.inputs, settled), outputs,
              {.arranged = true}, &optimized.steps);
  } catch (const Error& error) {
    optimized.steps.clear();
    optimized.problem = error.what();
  }
  optimized.near_misses = report.near_misses.all();
  return optimized;
}

Inspection inspect(const std::filesystem::path& path, const LoadOptions& options,
                   const InputShapes& shapes) {
  Inspection inspection = read_layers(path, options, {});
  const InputShapes settled = settle_shapes(inspection.inputs, shapes);
  if (!settled.empty()) {
    Inspection shaped = read_layers(path, options, settled);
    // A model may leave its batch size free and yet not take a batch of one.
    if (!shapes.empty()) {
      inspection = std::move(shaped);
    } else if (shaped.problem == inspection.problem) {
      inspection.layers = std::move(shaped.layers);
      inspection.output_layers = std::move(shaped.output_layers);
    }
  }
  if (!inspection.problem.empty()) return inspection;
  try {
    const Model model = Model::load(path, options);
    if (model.device() != "cpu") find_devices(model, settled, inspection.layers);
  } catch (const Error& error) {
    inspection.problem = error.what();
  }
  return inspection;
}

}  // namespace forerun
