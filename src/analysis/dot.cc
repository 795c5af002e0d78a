#include "core/fail.h"
#include "forerun/inspect.h"
#include "forerun/text.h"

namespace forerun {
namespace {

// Text for one of Graphviz's HTML-like labels. The middle of a long name is left out.
std::string label_text(std::string_view name) {
  constexpr size_t kept = 28;
  const std::string shown =
      name.size() <= 2 * kept + 3
          ? std::string(name)
          : fmt::format("{}...{}", name.substr(0, kept), name.substr(name.size() - kept));
  std::string text;
  for (const char letter : printable(shown)) {
    // In a label, Graphviz takes \N for the node's name.
    text += letter == '\\'                                    ? "\\\\"
            : letter == '<' || letter == '>' || letter == '&' ? fmt::format("&#{};", int{letter})
                                                              : std::string(1, letter);
  }
  return text.empty() ? " " : text;
}

std::string shape_text(const TensorInfo& tensor) {
  return tensor.shape ? fmt::format("{} {}", tensor.dtype, *tensor.shape) : "?";
}

std::string box(const std::string& id, std::string_view title, std::string_view name,
                std::string_view note, std::string_view colour) {
  const auto row = [](const std::string& content) { return "<tr><td>" + content + "</td></tr>"; };
  std::string rows = row("<b>" + label_text(title) + "</b>") + row(label_text(name));
  if (!note.empty()) rows += row(R"(<font color="#555555">)" + label_text(note) + "</font>");
  return fmt::format(
             R"(  {} [label=<<table border="0" cellspacing="0">{}</table>> fillcolor="{}"];)", id,
             rows, colour) +
         "\n";
}

std::string layer_box(size_t index, const LayerInfo& layer) {
  const bool refused = !layer.problem.empty();
  const std::string note = refused                 ? layer.problem
                           : layer.outputs.empty() ? ""
                                                   : shape_text(layer.outputs[0]);
  const char* colour = refused ? "#fecaca" : layer.parameters > 0 ? "#dbeafe" : "#f3f4f6";
  std::string text = box(fmt::format("layer{}", index), layer.kind, layer.name, note, colour);
  for (const size_t from : layer.from_inputs) {
    text += fmt::format("  input{} -> layer{};\n", from, index);
  }
  for (const size_t from : layer.from_layers) {
    text += fmt::format("  layer{} -> layer{};\n", from, index);
  }
  return text;
}

}  // namespace

std::string to_dot(const Inspection& inspection) {
  constexpr std::string_view port_colour = "#dcfce7";
  std::string text = R"(digraph model {
  graph [ranksep=0.3 nslimit=4];
  node [shape=box style="rounded,filled" color="#9ca3af" fontname="Helvetica" fontsize=11];
  edge [color="#6b7280" arrowsize=0.7];
)";
  for (size_t index = 0; index < inspection.inputs.size(); ++index) {
    const TensorInfo& input = inspection.inputs[index];
    text += box(fmt::format("input{}", index), "Input", input.name, shape_text(input), port_colour);
  }
  for (size_t index = 0; index < inspection.layers.size(); ++index) {
    if (!inspection.layers[index].does_nothing) text += layer_box(index, inspection.layers[index]);
  }
  for (size_t index = 0; index < inspection.outputs.size(); ++index) {
    const TensorInfo& output = inspection.outputs[index];
    text +=
        box(fmt::format("output{}", index), "Output", output.name, shape_text(output), port_colour);
    if (const int64_t from = inspection.output_layers[index]; from >= 0) {
      text += fmt::format("  layer{} -> output{};\n", from, index);
    }
  }
  return text + "}\n";
}

}  // namespace forerun
