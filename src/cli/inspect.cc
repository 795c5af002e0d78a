#include "forerun/inspect.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/drawing.h"
#include "cli/input_files.h"
#include "cli/json.h"
#include "cli/sources.h"
#include "cli/terminal.h"

namespace forerun::cli {
namespace {

struct InspectArguments : Arguments {
  std::string draw;
};

void print_ports(const Inspection& inspection) {
  Table table("lll");
  for (const TensorInfo& input : inspection.inputs) {
    table.add({"input", input.name, type_text(input)});
  }
  for (const TensorInfo& output : inspection.outputs) {
    const bool unknown = !inspection.problem.empty() && !output.shape;
    table.add({"output", output.name, unknown ? "?" : type_text(output)});
  }
  table.print();
}

bool has_free_size(const TensorInfo& input) {
  const std::optional<Shape>& shape = input.shape;
  return !shape || (shape->rank() > 1 && !shape->slice(1, shape->rank()).is_static());
}

std::string outputs_text(const LayerInfo& layer) {
  std::string text;
  for (const TensorInfo& output : layer.outputs) {
    if (!text.empty()) text += ", ";
    if (output.dtype != DType::float32) text += fmt::format("{} ", to_string(output.dtype));
    text += output.shape ? to_string(*output.shape) : "?";
  }
  return text.empty() ? "?" : text;
}

void print_layers(const std::vector<LayerInfo>& layers) {
  const auto unless_zero = [](double count) { return count > 0 ? count_text(count) : ""; };
  const bool has_devices = std::any_of(
      layers.begin(), layers.end(), [](const LayerInfo& layer) { return !layer.device.empty(); });
  Table table("lllrrl");
  table.add({"layer", "kind", "output", "parameters", "FLOP", has_devices ? "device" : ""},
            Style::heading);
  int64_t parameters = 0;
  double flops = 0;
  for (const LayerInfo& layer : layers) {
    table.add({short_name(layer.name), layer.kind, outputs_text(layer),
               layer.parameters > 0 ? std::to_string(layer.parameters) : "",
               unless_zero(layer.flops), layer.problem.empty() ? layer.device : layer.problem},
              layer.problem.empty() ? Style::plain : Style::bad);
    parameters += layer.parameters;
    flops += layer.flops;
  }
  table.add({fmt::format("{} layer{}", layers.size(), layers.size() == 1 ? "" : "s"), "", "",
             std::to_string(parameters), unless_zero(flops)},
            Style::heading);
  table.print();
}

Status inspect_model(const InspectArguments& arguments) {
  if (!arguments.draw.empty()) Sources(arguments, {}).check_may_write(arguments.draw);
  InputShapes shapes;
  for (const auto& [name, shape] : arguments.load.shapes) shapes[name] = shape;
  const Inspection inspection = inspect(arguments.model, load_options(arguments, {}), shapes);
  if (arguments.json) {
    print_json(inspection);
  } else {
    fmt::print("{}\n\n", styled(printable(inspection.format), Style::heading));
    print_ports(inspection);
    fmt::print("\n");
    print_layers(inspection.layers);
    if (std::any_of(inspection.inputs.begin(), inspection.inputs.end(), has_free_size)) {
      fmt::print("\nAn input's size is free. With --shape, all the arithmetic can be counted.\n");
    }
  }
  if (!arguments.draw.empty()) draw(to_dot(inspection), arguments.draw);
  if (!inspection.problem.empty()) refuse(inspection.problem);
  return Status::done;
}

}  // namespace

Action inspect_command(Options& options) {
  const auto arguments = std::make_shared<InspectArguments>();
  options.describe(
      "Show a model's inputs, outputs and layers",
      {"digits.h5", "digits.h5 --shape 64,8,8,1 --json", "digits.h5 --draw graph.svg"});
  declare_model(options, *arguments);
  declare_json(options, *arguments);
  options.text("--draw", "GRAPH.svg", arguments->draw,
               "Draw the graph; also as .png, .pdf or .dot");
  declare_loading(options, arguments->load);
  return [arguments] { return inspect_model(*arguments); };
}

}  // namespace forerun::cli
