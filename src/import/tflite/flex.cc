#include "import/tflite/flex.h"

#include <flatbuffers/flexbuffers.h>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/control.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tflite {
namespace {

// The options are a FlexBuffers vector of the node's op and its NodeDef.
std::string stored_node(std::span<const std::byte> stored) {
  const std::string options(as_text(stored));
  const auto* data = reinterpret_cast<const uint8_t*>(options.data());
  std::vector<uint8_t> visited;
  if (options.empty() || !flexbuffers::VerifyBuffer(data, options.size(), &visited)) {
    invalid("the options fail verification");
  }
  return flexbuffers::GetRoot(data, options.size()).AsVector()[1].AsString().str();
}

// A list is a tensor like any other. Nothing else lasts from one node to the next, so each has a
// session of its own.
Values lower_node(Operator& op, tensorflow::NodeDef node) {
  Subgraph& graph = op.subgraph();
  const std::string name = op.output_count() > 0 ? graph.name(op.output()) : std::string(node.op);
  node.name = name;

  tensorflow::Items inputs;
  for (int64_t index = 0; index < op.input_count(); ++index) {
    const Value real = graph.raw(op.input(index));
    inputs.push_back({real, graph.imaginary(op.input(index))});
  }
  const tensorflow::SavedModel model;
  tensorflow::Library library(model.graph);
  tensorflow::Session session(graph.session().translator, library, model);
  const tensorflow::Items results = session.lower(node, inputs);
  graph.add_assertions(session.assertions);

  // A refused node has one item for all of its results, and one for training has none.
  Values values;
  for (int64_t index = 0; index < op.output_count(); ++index) {
    const bool is_refused = !results.empty() && Translator::is_refused(results.back().value);
    tensorflow::Item item = is_refused                    ? results.back()
                            : index < std::ssize(results) ? results[index]
                                                          : tensorflow::Item();
    if (item.resource != nullptr)
      unsupported("TensorFlow's own variables and tables are not supported in a TFLite file");
    if (!item.value) {
      const Error cause(Error::Kind::unsupported,
                        fmt::format("result {} of {} is for training", index, node.op));
      item.value = op.builder().add(op::Refused{.cause = cause}, {})[0];
    }
    values.push_back(item.value);
    if (graph.is_complex(op.output(index)))
      values.push_back(item.imaginary ? item.imaginary : item.value);
  }
  return values;
}

}  // namespace

bool is_known_flex(std::string_view name) {
  return name.starts_with(flex_prefix) &&
         tensorflow::has_node_type(name.substr(flex_prefix.size()));
}

Values lower_flex(Operator& op) {
  const std::string bytes = stored_node(op.custom_options());
  return lower_node(op, tensorflow::NodeDef::parse(std::as_bytes(std::span(bytes))));
}

std::optional<Values> lower_complex_arithmetic(Operator& op) {
  Subgraph& graph = op.subgraph();
  if (op.output_count() != 1 || !op.has(0)) return {};
  const bool gives_complex = graph.is_complex(op.output());
  if (!gives_complex && !graph.is_complex(op.input(0))) return {};
  switch (graph.code(op.record())) {
    case schema::Code::ADD: return lower_node(op, {.op = "Add"});
    case schema::Code::MUL: return lower_node(op, {.op = "Mul"});
    case schema::Code::SUB: return lower_node(op, {.op = "Sub"});
    case schema::Code::CAST: break;
    default: return {};
  }
  const Value real = cast(graph.raw(op.input(0)), DType::float32);
  if (!gives_complex) return Values{real};
  const Value imaginary = graph.imaginary(op.input(0));
  return Values{real, imaginary ? imaginary : full_like(real, 0)};
}

}  // namespace forerun::import::tflite
