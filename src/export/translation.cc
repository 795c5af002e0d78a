#include "export/translation.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "export/channels_first.h"
#include "export/lowering.h"
#include "graph/ops/control.h"
#include "graph/ops/products.h"
#include "graph/rewrite.h"

namespace forerun::exporter {
namespace {

// Passes wait for shapes to rule out rare forms: attention that broadcasts, a loop without turns.
// What they make of ordinary shapes is one op, which itself rejects those forms in a run.
Values expand_as_usual(const Use& use, const op::Deferred& deferred) {
  constexpr int64_t usual_extent = 7;
  Builder scratch(use.builder().evaluator());
  Values samples;
  for (const Value operand : use.in) {
    if (operand && !operand.has_rank()) return {};
    Type type = operand ? operand.type() : Type{.shape = Shape{}};
    std::ranges::replace(*type.shape, Shape::free, usual_extent);
    samples.push_back(operand ? scratch.input(type) : Value());
  }
  Values results;
  try {
    results = deferred.expand(samples);
  } catch (const Error&) {
    return {};
  }
  const Node* node = results.size() == 1 ? results[0].producer() : nullptr;
  if (node == nullptr || !node->op.is_one_of<op::Attention, op::Squeeze>()) return {};
  const Values operands = results[0].operands();
  if (operands.size() > samples.size() ||
      !std::equal(operands.begin(), operands.end(), samples.begin()))
    return {};
  return use.builder().add(node->op, Values(use.in.begin(), use.in.begin() + std::ssize(operands)));
}

Values lower(const Use& use) {
  if (const auto* deferred = use.op.as<op::Deferred>()) {
    const bool has_parameters = deferred->first_parameter < use.in.size();
    if (Values results = has_parameters ? Values() : expand_as_usual(use, *deferred);
        !results.empty())
      return results;
    unsupported("it can be written only for fixed shapes; give the inputs' shapes (--shape)");
  }
  const auto is_text = [](const Type& type) { return type.dtype == DType::string; };
  if (std::ranges::none_of(use.results, is_text)) {
    for (const auto lower :
         {lower_elementwise, lower_movement, lower_spatial, lower_products, lower_quantization,
          lower_reduction, lower_indexing, lower_recurrent, lower_signals}) {
      if (Values results = lower(use); !results.empty()) return results;
    }
  }
  unsupported("{} cannot be written as ONNX", use.op.name());
}

// Starts from the outputs, so a node that a lowering has absorbed is never written.
class Translation {
 public:
  Translation(Builder& builder, Document& document) : builder_(builder), document_(document) {}

  void translate(const Graph& graph, const Signature& signature) {
    taken_.insert(signature.inputs.begin(), signature.inputs.end());
    taken_.insert(signature.outputs.begin(), signature.outputs.end());
    Values inputs;
    for (size_t index = 0; index < graph.inputs.size(); ++index) {
      inputs.push_back(add_input(document_.graph, graph.type(graph.inputs[index])));
      const Name name = names_[inputs.back().id()];
      document_.names[name] = signature.inputs[index];
      if (const Tensor& usual = signature.defaults[index]; usual.allocated()) {
        document_.initializers.push_back({name, builder_.constant(usual)});
      }
    }
    const Values outputs =
        inline_graph(builder_, with_channels_first(graph, builder_.evaluator()), inputs);
    add_outputs(document_.graph, outputs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      name_output(index, signature);
    }
    if (!refusals_.empty()) unsupported("{}", import::joined(refusals_, "; "));
  }

 private:
  // An output that has an input's name can only be that input.
  void name_output(size_t index, const Signature& signature) {
    std::string wanted = signature.outputs[index];
    if (std::ranges::count(signature.inputs, wanted) > 0) wanted = unique(wanted);
    document_.names[document_.graph.outputs[index].name] = wanted;
  }

  std::string unique(const std::string& stem) {
    std::string name = stem;
    for (int& count = repeats_[stem]; !taken_.insert(name).second;) {
      name = fmt::format("{}_{}", stem, ++count);
    }
    return name;
  }

  Name new_name(const std::string& stem) {
    document_.names.push_back(unique(stem));
    return static_cast<Name>(document_.names.size() - 1);
  }

  static std::string stem_of(const Layer* layer, std::string_view kind) {
    return layer != nullptr && !layer->name.empty() ? fmt::format("{}/{}", layer->name, kind)
                                                    : std::string(kind);
  }

  Value add_input(GraphProto& graph, const Type& type) {
    const Value value = builder_.input(type);
    graph.inputs.push_back({names_[value.id()] = new_name("input"), type});
    return value;
  }

  // Each output must be the result of a node in that graph, and of its own.
  void add_outputs(GraphProto& graph, const Values& outputs) {
    for (const Value output : outputs) {
      Name name = need(output, graph);
      const auto makes = [&](const NodeProto& node) {
        return std::ranges::count(node.outputs, name) > 0;
      };
      if (std::ranges::none_of(graph.nodes, makes) ||
          std::ranges::count(graph.outputs, name, &Port::name) > 0) {
        const Name copy = new_name("Identity");
        graph.nodes.push_back({document_.names[copy], "Identity", {}, {name}, {copy}});
        name = copy;
      }
      graph.outputs.push_back({name, output.type()});
    }
  }

  Name add_initializer(Value value, bool has_4_bits, const Layer* reader) {
    constexpr size_t most_shared_bytes = 64;
    Name* shared = nullptr;
    if (!has_4_bits && value.type().byte_count() <= most_shared_bytes) {
      const Tensor tensor = value.tensor();
      const std::string bytes(static_cast<const char*>(tensor.data()), tensor.byte_count());
      shared =
          &small_constants_.try_emplace(to_string(value.type()) + bytes, no_name).first->second;
      if (*shared != no_name) return *shared;
    }
    if (value.dtype() == DType::string) unsupported("strings cannot be written as ONNX");
    const Name name = new_name(shared != nullptr ? "constant" : stem_of(reader, "weights"));
    document_.initializers.push_back({name, value, has_4_bits});
    if (shared != nullptr) *shared = name;
    return name;
  }

  // Writes the nodes that `wanted` needs into `graph`, and gives its name. Chains of nodes may be
  // far longer than the stack is deep.
  Name need(Value wanted, GraphProto& graph, const Layer* reader = nullptr) {
    if (!wanted) return no_name;
    if (wanted.is_constant()) return need_constant(wanted, reader);
    for (Values pending{wanted}; !pending.empty();) {
      const Value value = pending.back();
      const size_t depth = pending.size();
      if (!names_.contains(value.id())) {
        for (const Value source : sources_of(value)) {
          if (source && !source.is_constant() && !names_.contains(source.id()))
            pending.push_back(source);
        }
        if (pending.size() > depth) continue;
        add_node(value, graph);
      }
      pending.pop_back();
    }
    return names_[wanted.id()];
  }

  // Constants go into the main graph, where every subgraph sees them.
  Name need_constant(Value value, const Layer* reader) {
    if (!names_.contains(value.id())) {
      const Value stored = as_stored(value);
      const Name name =
          stored ? need(stored, document_.graph) : add_initializer(value, false, reader);
      names_[value.id()] = name;
    }
    return names_[value.id()];
  }

  // What must be written before the node of `value`: its operands, or what it is lowered to.
  const Values& sources_of(Value value) {
    const Node& node = *value.producer();
    const auto [entry, is_new] = sources_.try_emplace(&node, value.operands());
    if (!is_new || is_final(node.op)) return entry->second;
    Use use{node.op, entry->second};
    for (const ValueId output : node.outputs) use.results.push_back(Value(builder_, output).type());
    builder_.set_layer(node.layer);
    try {
      entry->second = lower(use);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::unsupported) throw node.blame(error);
      // The walk goes on, so that one message lists all that is lacking.
      if (causes_.insert(error.what()).second) refusals_.emplace_back(node.blame(error).what());
      entry->second = builder_.add(Onnx{.results = use.results}, use.in);
    }
    return entry->second;
  }

  static bool is_final(const Op& op) { return op.is_one_of<Onnx, Nibbles, op::If, op::While>(); }

  void add_node(Value value, GraphProto& graph) {
    const Node& node = *value.producer();
    const Values& sources = sources_.at(&node);
    if (node.op.is<Nibbles>()) {
      names_[value.id()] = add_initializer(sources[0], true, node.layer.get());
      return;
    }
    if (!is_final(node.op)) {
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        const Name name = need(sources.at(index), graph, node.layer.get());
        names_[node.outputs[index]] = name;
      }
      return;
    }
    NodeProto proto = node.op.is<op::If>()      ? branch(node, sources, graph)
                      : node.op.is<op::While>() ? loop(node, sources, graph)
                                                : plain(node, sources, graph);
    const std::string stem = stem_of(node.layer.get(), proto.type);
    for (const ValueId output : node.outputs)
      proto.outputs.push_back(names_[output] = new_name(stem));
    proto.name = document_.names[proto.outputs[0]];
    graph.nodes.push_back(std::move(proto));
  }

  NodeProto plain(const Node& node, const Values& operands, GraphProto& graph) {
    const Onnx& op = *node.op.as<Onnx>();
    document_.opset = std::max(document_.opset, op.opset);
    NodeProto proto{.type = op.type, .attributes = op.attributes};
    for (const Value operand : operands)
      proto.inputs.push_back(need(operand, graph, node.layer.get()));
    while (!proto.inputs.empty() && proto.inputs.back() == no_name) proto.inputs.pop_back();
    return proto;
  }

  // Values that stand for `outer` ones, and through which no lowering in a body can see.
  Values captured(std::span<const Value> outer) {
    Values inner(outer.begin(), outer.end());
    for (Value& value : inner) {
      if (value.is_constant()) continue;
      const Name name = names_.at(value.id());
      value = builder_.input(value.type());
      names_[value.id()] = name;
    }
    return inner;
  }

  Value holds(Value condition) { return as_scalar(cast(condition, DType::boolean)); }

  NodeProto branch(const Node& node, const Values& operands, GraphProto& graph) {
    NodeProto proto{.type = "If", .inputs = {need(holds(operands[0]), graph)}};
    for (const size_t index : {0, 1}) {
      GraphProto body{index == 0 ? "then_branch" : "else_branch"};
      add_outputs(body, inline_graph(builder_, *node.bodies[index],
                                     captured(std::span(operands).subspan(1))));
      // ONNX wants the two branches' shapes to agree where both state one.
      for (Port& output : body.outputs) output.type.shape.reset();
      proto.bodies.push_back(std::move(body));
    }
    return proto;
  }

  // ONNX tests before the first turn, and then at the end of each.
  NodeProto loop(const Node& node, const Values& operands, GraphProto& graph) {
    const size_t count = node.outputs.size();
    const Graph &condition = *node.bodies[0], &turn = *node.bodies[1];
    NodeProto proto{.type = "Loop"};
    proto.inputs = {no_name, need(holds(inline_graph(builder_, condition, operands)[0]), graph)};
    GraphProto body{"body"};
    add_input(body, {DType::int64, Shape{}});
    add_input(body, {DType::boolean, Shape{}});
    Values current = captured(operands);
    for (size_t index = 0; index < count; ++index) {
      proto.inputs.push_back(need(operands[index], graph));
      current[index] = add_input(body, Value(builder_, node.outputs[index]).type());
    }
    Values next = inline_graph(builder_, turn, current);
    std::ranges::copy(next, current.begin());
    next.insert(next.begin(), holds(inline_graph(builder_, condition, current)[0]));
    add_outputs(body, next);
    proto.bodies.push_back(std::move(body));
    return proto;
  }

  Builder& builder_;
  Document& document_;
  std::unordered_map<ValueId, Name> names_;
  std::unordered_map<const Node*, Values> sources_;
  std::map<std::string, Name> small_constants_;  // By type and content.
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> repeats_;
  std::set<std::string> causes_;
  std::vector<std::string> refusals_;  // One for each cause.
};

}  // namespace

Document translate(Builder& builder, const Graph& graph, const Signature& signature) {
  Document document;
  Translation(builder, document).translate(graph, signature);
  return document;
}

}  // namespace forerun::exporter
