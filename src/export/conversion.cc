#include "export/conversion.h"

#include <algorithm>
#include <set>

#include "backends/cpu/backend.h"
#include "graph/rewrite.h"
#include "import/common/specializer.h"
#include "passes/pipeline.h"

namespace forerun::exporter {
namespace {

namespace fs = std::filesystem;

// The graph with these types of input, or nothing if they do not suit it.
std::optional<Graph> with_inputs(const Graph& graph, const Types& types) try {
  Builder builder(cpu::evaluate);
  Values inputs;
  for (const Type& type : types) inputs.push_back(builder.input(type));
  const Values outputs = inline_graph(builder, graph, inputs);
  return std::move(builder).finish(inputs, outputs);
} catch (const Error&) {
  return std::nullopt;
}

// ONNX states the rank of each input. Where the file does not, often only one suits the layers.
Graph with_ranks(Graph graph, const std::vector<TensorInfo>& inputs) {
  constexpr int highest_rank = 6;
  Types types;
  for (const ValueId input : graph.inputs) types.push_back(graph.type(input));
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (types[index].shape) continue;
    std::vector<Graph> fitting;
    for (int rank = 0; rank <= highest_rank && fitting.size() < 2; ++rank) {
      types[index].shape = Shape::filled(rank, Shape::free);
      if (std::optional<Graph> ranked = with_inputs(graph, types))
        fitting.push_back(std::move(*ranked));
    }
    if (fitting.size() != 1) {
      unsupported(
          R"(ONNX needs the rank of input "{0}", which the file leaves open; give its shape )"
          "(--shape {0}=?,?, with a ? for each free extent)",
          inputs[index].name);
    }
    graph = std::move(fitting[0]);
    types[index] = graph.type(graph.inputs[index]);
  }
  return graph;
}

// The graph of a program, such as TorchScript's, whose path depends on its inputs.
Graph specialized(const import::ImportedModel& model) {
  Types types;
  for (const TensorInfo& input : model.inputs) types.push_back({input.dtype, input.shape});
  for (const Tensor& state : model.initial_state) types.push_back(Type::of(state));
  if (std::ranges::any_of(model.specializer->inputs, &import::Specializer::Input::by_value)) {
    unsupported("a program that branches on the numbers it is given cannot be written as ONNX");
  }
  if (!std::ranges::all_of(types, &Type::is_static)) {
    unsupported("its graph depends on the shapes of its inputs; give each in full (--shape)");
  }
  std::vector<Tensor> examples;
  for (const Type& type : types) examples.push_back(Tensor::describe(type.dtype, *type.shape));
  return model.specializer->translate(examples, types, cpu::evaluate).graph;
}

bool is_all_zero(const Tensor& tensor) {
  const std::span bytes(static_cast<const std::byte*>(tensor.data()), tensor.byte_count());
  return std::ranges::count(bytes, std::byte{0}) == std::ssize(bytes);
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const bool is_plain = static_cast<uint8_t>(letter) >= ' ' && letter != '"' && letter != '\\';
    result += is_plain ? std::string(1, letter) : fmt::format("\\u{:04x}", int{letter});
  }
  return result + '"';
}

// ONNX wants each key once. Class names go under a key that importing reads again.
Metadata metadata_of(const import::ImportedModel& model) {
  Metadata metadata;
  std::set<std::string> keys{"producer_name", "producer_version"};
  for (const auto& entry : model.metadata) {
    if (keys.insert(entry.first).second) metadata.push_back(entry);
  }
  for (const TensorInfo& output : model.outputs) {
    if (output.labels.empty() || !keys.insert("labels").second) continue;
    std::vector<std::string> labels(output.labels.size());
    std::ranges::transform(output.labels, labels.begin(), quoted);
    metadata.emplace_back("labels", "[" + import::joined(labels, ", ") + "]");
  }
  return metadata;
}

}  // namespace

Conversion::Conversion(const fs::path& source, fs::path target, const ConvertOptions& options)
    : target_(std::move(target)),
      largest_file_(options.largest_file),
      loading_(source, options.load) {
  try {
    model_ = loading_.import(loading_.options());
    if (model_.graph.outputs.empty()) model_.graph = specialized(model_);
    model_.graph =
        passes::optimize(with_ranks(std::move(model_.graph), model_.inputs), cpu::evaluate);
  } catch (const Error& error) {
    throw error.within(name());
  }
  for (const std::string& file : loading_.files()) {
    for (const fs::path& written : {target_, side_file_of(target_)}) {
      std::error_code absent;
      if (fs::equivalent(file, written, absent)) {
        misuse("{}: the model is read from this file, so it cannot be written to",
               written.native());
      }
    }
  }
}

Signature Conversion::signature() const {
  Signature signature;
  for (const TensorInfo& input : model_.inputs) signature.inputs.push_back(input.name);
  for (const TensorInfo& output : model_.outputs) signature.outputs.push_back(output.name);
  signature.defaults.resize(model_.inputs.size());
  for (size_t index = 0; index < model_.initial_state.size(); ++index) {
    std::string name = index < model_.state_names.size() ? model_.state_names[index] : "";
    if (name.empty()) name = fmt::format("state_{}", index);
    const auto is_taken = [&](const std::string& each) {
      return std::ranges::count(signature.inputs, each) +
                 std::ranges::count(signature.outputs, each) >
             0;
    };
    while (is_taken(name) || is_taken("next_" + name)) name += '_';
    signature.inputs.push_back(name);
    signature.outputs.push_back("next_" + name);
    const Tensor initial = model_.initial_state[index].contiguous();
    signature.defaults.push_back(is_all_zero(initial) ? Tensor() : initial);
  }
  return signature;
}

void Conversion::check() const try {
  Builder builder(cpu::evaluate);
  translate(builder, graph(), signature());
} catch (const Error& error) {
  throw error.within(name());
}

Converted Conversion::write(const Graph& graph) const {
  Builder builder(cpu::evaluate);
  Document document;
  try {
    document = translate(builder, graph, signature());
    for (const Port& output : document.graph.outputs) {
      if (output.type.shape) continue;
      unsupported(
          R"(ONNX needs the rank of output "{}", which shows only in a run; give the inputs' shapes (--shape))",
          document.names[output.name]);
    }
  } catch (const Error& error) {
    throw error.within(name());
  }
  document.metadata = metadata_of(model_);
  Converted converted{.opset = document.opset,
                      .bytes = exporter::write(document, target_, largest_file_)};
  for (const std::string& file : loading_.files()) {
    std::error_code unknown;
    const uint64_t size = fs::file_size(file, unknown);
    if (!unknown) converted.source_bytes += size;
  }
  return converted;
}

}  // namespace forerun::exporter

namespace forerun {

Converted convert(const std::filesystem::path& source, const std::filesystem::path& target,
                  const ConvertOptions& options) {
  const exporter::Conversion conversion(source, target, options);
  return conversion.write(conversion.graph());
}

}  // namespace forerun
