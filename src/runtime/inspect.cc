#include "forerun/inspect.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "core/budget.h"
#include "core/fail.h"
#include "forerun/model.h"
#include "import/common/layer_table.h"
#include "platform/mapped_file.h"
#include "runtime/extensions.h"
#include "runtime/importers.h"

namespace forerun {
namespace {

Inspection read_layers(const std::string& path, const LoadOptions& options,
                       const InputShapes& shapes) {
  const Budget budget(options.memory_limit);
  std::optional<io::MappedFile> file;
  if (!io::is_folder(path)) file.emplace(path);
  import::LayerTable table(shapes);
  std::string problem;
  try {
    import_model({file ? file->bytes() : std::span<const std::byte>(), path,
                  with_extensions(options), cpu::evaluate, &table});
  } catch (const Error& error) {
    if (table.inspection().format.empty()) throw error.within(path);
    problem = error.within(path).what();
  }
  Inspection inspection = table.inspection();
  inspection.problem = problem;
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
    const auto input = std::find_if(inputs.begin(), inputs.end(), [&](const auto& info) {
      return info.name == name || (name.empty() && inputs.size() == 1);
    });
    if (input == inputs.end()) misuse("a shape must name one of the {} inputs", inputs.size());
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

}  // namespace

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
