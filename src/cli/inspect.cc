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
  bool optimized = false;
};

// "a, b, c", with only the first few of many.
std::string listed(const Words& words) {
  constexpr size_t most = 8;
  std::string text;
  for (size_t index = 0; index < std::min(words.size(), most); ++index) {
    text += (index == 0 ? "" : ", ") + words[index];
  }
  return words.size() > most ? fmt::format("{} and {} more", text, words.size() - most) : text;
}

void add_tensor(Table& table, const std::string& role, const TensorInfo& tensor, std::string type) {
  if (!tensor.aliases.empty()) type += "; also called " + listed(tensor.aliases);
  if (!tensor.labels.empty()) type += "; labels " + listed(tensor.labels);
  table.add({role, tensor.name, type});
}

void print_ports(const Inspection& inspection) {
  Table table("lll");
  for (const TensorInfo& input : inspection.inputs)
    add_tensor(table, "input", input, type_text(input));
  for (const TensorInfo& output : inspection.outputs) {
    const bool unknown = !inspection.problem.empty() && !output.shape;
    add_tensor(table, "output", output, unknown ? "?" : type_text(output));
  }
  for (const TensorInfo& part : inspection.state) add_tensor(table, "state", part, type_text(part));
  for (const std::string& name : inspection.signatures) table.add({"signature", name});
  for (const auto& [key, text] : inspection.metadata) {
    constexpr size_t longest = 80;
    table.add(
        {"metadata", key,
         text.size() > longest ? fmt::format("{} bytes, which --json gives", text.size()) : text});
  }
  table.print();
  if (inspection.state_is_doubtful) {
    fmt::print("\nThe file does not say whether its state should pass from one run to the next.\n");
  }
  if (!inspection.input_order_known && inspection.inputs.size() > 1) {
    fmt::print("\nThe file does not record the order of its inputs. Give them by name.\n");
  }
}

void print_steps(const Optimized& optimized) {
  Table table("lllr");
  table.add({"layer", "step", "device", "FLOP"}, Style::heading);
  for (const StepTime& step : optimized.steps) {
    table.add({short_name(step.name), step.op, step.device,
               step.flops > 0 ? count_text(step.flops) : ""});
  }
  if (optimized.problem.empty()) {
    table.print();
  } else {
    fmt::print("It does not run on zeros, so these are its ops and not its steps. {}\n\n",
               printable(optimized.problem));
    for (std::string_view rest = optimized.graph; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      fmt::print("{}\n", printable(line));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
  }
  if (optimized.near_misses.empty()) return;
  Table misses("lll");
  misses.add({"layer", "missed fusion", "reason"}, Style::heading);
  for (const NearMiss& miss : optimized.near_misses)
    misses.add({short_name(miss.layer), miss.fusion, miss.reason});
  fmt::print("\n");
  misses.print();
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
  std::optional<Optimized> optimized;
  if (arguments.optimized && inspection.problem.empty()) {
    optimized = inspect_optimized(arguments.model, load_options(arguments, {}), shapes);
  }
  if (arguments.json) {
    print_json(inspection, optimized);
  } else {
    fmt::print("{}\n\n", styled(printable(inspection.format), Style::heading));
    print_ports(inspection);
    fmt::print("\n");
    optimized ? print_steps(*optimized) : print_layers(inspection.layers);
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
  options.describe("Show a model's inputs, outputs and layers",
                   {"digits.h5", "digits.h5 --shape 64,8,8,1 --json", "digits.h5 --optimized",
                    "digits.h5 --draw graph.svg"});
  declare_model(options, *arguments);
  declare_json(options, *arguments);
  options.flag("--optimized", arguments->optimized,
               "Show the steps that will run, and the fusions that missed");
  options.text("--draw", "GRAPH.svg", arguments->draw,
               "Draw the graph; also as .png, .pdf or .dot");
  declare_loading(options, arguments->load);
  return [arguments] { return inspect_model(*arguments); };
}

}  // namespace forerun::cli
