#include "import/common/translator.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "core/spelling.h"
#include "graph/ops/control.h"
#include "import/common/layer_table.h"

namespace forerun::import {
namespace {

// The values that `outputs` are computed from, themselves included, in the order of their making.
std::vector<ValueId> upstream(const Builder& builder, Values pending) {
  std::vector<ValueId> found;
  std::vector<bool> seen(builder.mark()), seen_nodes(builder.mark());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value || seen[value.id()]) continue;
    seen[value.id()] = true;
    found.push_back(value.id());
    const Node* node = value.producer();
    if (node == nullptr || seen_nodes[node->outputs[0]]) continue;
    seen_nodes[node->outputs[0]] = true;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      pending.push_back(value.operand(index));
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

// Throws if any of `values` is refused: for the first broken layer, or else for all that is
// unsupported at once.
void report_refusals(Builder& builder, const std::vector<ValueId>& values) {
  constexpr size_t most_causes = 8;
  std::map<std::string, std::vector<const Layer*>> unknown;
  std::vector<std::string> causes;
  const Node* previous = nullptr;
  for (const ValueId id : values) {
    const Node* node = Value(builder, id).producer();
    const op::Refused* refused = node != nullptr ? node->op.as<op::Refused>() : nullptr;
    if (refused == nullptr || std::exchange(previous, node) == node) continue;
    if (refused->unknown_kind) unknown[node->layer->kind].push_back(node->layer.get());
    if (!refused->cause) continue;
    if (refused->cause->kind() != Error::Kind::unsupported) throw Error(*refused->cause);
    if (causes.size() < most_causes) causes.emplace_back(refused->cause->what());
  }

  std::string message;
  for (const auto& [kind, layers] : unknown) {
    message += message.empty() ? "unsupported operators: " : ", ";
    message += fmt::format(R"({} ({}, {} "{}"))", kind, layers.size(),
                           layers.size() == 1 ? "named" : "the first named", layers[0]->name);
  }
  if (!unknown.empty()) {
    message += "; to supply one, pass an extension that defines it (--extension LIB)";
  }
  for (const std::string& cause : causes) message += (message.empty() ? "" : "; ") + cause;
  if (!message.empty()) unsupported("{}", message);
}

// Outputs that share a name get "_1", "_2" and so on, so that each can be asked for.
template <class Port>
void number_repeated_names(std::vector<Port>& outputs) {
  std::unordered_set<std::string> taken;
  std::unordered_map<std::string, int> repeats;
  for (const Port& output : outputs) taken.insert(output.name);
  for (Port& output : outputs) {
    const auto [seen, is_first] = repeats.try_emplace(output.name, 0);
    if (is_first) continue;
    do {
      output.name = fmt::format("{}_{}", seen->first, ++seen->second);
    } while (!taken.insert(output.name).second);
  }
}

}  // namespace

Translator::Translator(const Source& source)
    : options_(source.options), layer_table_(source.layer_table), builder_(source.evaluator) {
  if (layer_table_ != nullptr) layer_table_->start();
}

Value Translator::input(const TensorInfo& info, bool required) {
  const auto shape = layer_table_ != nullptr ? layer_table_->shape_of(info) : info.shape;
  const Port port{info.name, builder_.input({info.dtype, shape}), info.quantization, required};
  inputs_.push_back(port);
  named_.emplace(info.name, port);
  return port.value;
}

Value Translator::name(const std::string& name, Value value,
                       const std::optional<Quantization>& quantization) {
  if (builder_.nesting > 0 || !value || named_.contains(name)) return value;
  const auto& fed = options_.inputs;
  if (std::find(fed.begin(), fed.end(), name) != fed.end()) {
    // A second name for one of the model's own inputs is no cut.
    const auto same = std::find_if(inputs_.begin(), inputs_.end(),
                                   [&](const Port& port) { return port.value == value; });
    if (same != inputs_.end() && std::find(fed.begin(), fed.end(), same->name) == fed.end()) {
      same->name = name;
    } else {
      has_cuts_ = true;
      return input({name, value.dtype(), value.type().shape, quantization});
    }
  }
  named_.emplace(name, Port{name, value, quantization});
  return value;
}

bool Translator::is_refused(Value value) { return value.op<op::Refused>() != nullptr; }

Values Translator::layer(const Layer& layer, const Values& operands, size_t result_count,
                         FunctionRef<Values()> lower) {
  const auto current = std::make_shared<const Layer>(layer);
  const std::shared_ptr<const Layer> outer = builder_.layer();
  builder_.set_layer(current);
  const ValueId mark = builder_.mark();
  Values results;
  try {
    const bool blocked = std::any_of(operands.begin(), operands.end(), is_refused);
    results = blocked ? builder_.add(op::Refused{result_count}, operands) : lower();
  } catch (const Error& error) {
    // The layers after this one would run into the limit again, at every level of a recursion.
    if (outer && error.kind() == Error::Kind::limit) throw;
    // What would be a caller's mistake elsewhere, such as an axis out of range, is the file's here.
    const bool usage = error.kind() == Error::Kind::usage;
    const Error cause(usage ? Error::Kind::invalid_model : error.kind(), error.what());
    results = builder_.add(op::Refused{result_count, cause.within(to_string(layer))}, operands);
  }
  builder_.set_layer(outer);
  if (layer_table_ != nullptr && !operands.empty() && !results.empty() && results[0] &&
      results[0].id() < mark && !results[0].is_constant()) {
    layer_table_->add_idle(current, results[0], mark);
  }
  return results;
}

Values Translator::unknown_layer(const Layer& layer, const Values& operands, size_t result_count) {
  return this->layer(layer, {}, result_count, [&] {
    return builder_.add(op::Refused{.result_count = result_count, .unknown_kind = true}, operands);
  });
}

size_t Translator::add_state(const Tensor& initial, const std::optional<Type>& type) {
  const Value value = builder_.input(type.value_or(Type::of(initial)));
  states_.push_back({initial, value, value});
  return states_.size() - 1;
}

void Translator::output(const std::string& name, Value value,
                        const std::optional<Quantization>& quantization) {
  outputs_.push_back({name, value, quantization});
  named_.emplace(name, outputs_.back());
}

const Translator::Port& Translator::find(const std::string& name) const {
  for (const Port& output : outputs_) {
    if (output.name == name) return output;
  }
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& entry : named_) known.emplace_back(entry.first);
  misuse(R"(no tensor is named "{}"; the nearest names are {})", name, nearest_names(name, known));
}

TensorInfo Translator::describe(const Port& port) {
  return {port.name, port.value.dtype(), port.value.type().shape, port.quantization};
}

void Translator::fill_layer_table(const std::string& format, const std::vector<Port>& inputs,
                                  const std::vector<Port>& outputs,
                                  const std::set<ValueId>& needed) const {
  std::vector<LayerTable::Tensor> fed, given, named;
  for (const Port& port : inputs) fed.push_back({describe(port), port.value});
  for (const Port& port : outputs) given.push_back({describe(port), port.value});
  for (const auto& [name, port] : named_) named.push_back({describe(port), port.value});
  layer_table_->finish(format, fed, given, named, needed);
}

ImportedModel Translator::finish(const std::string& format) {
  number_repeated_names(outputs_);
  for (const std::string& name : options_.inputs) find(name);
  std::vector<Port> wanted = options_.outputs.empty() ? outputs_ : std::vector<Port>();
  for (const std::string& name : options_.outputs) wanted.push_back(find(name));
  if (wanted.empty()) invalid("the model has no outputs");

  ImportedModel model{.format = format};
  Values inputs, outputs;
  for (const Port& port : wanted) {
    model.outputs.push_back(describe(port));
    outputs.push_back(port.value);
  }

  // State is kept if the outputs read it, or if other state that is kept does.
  std::vector<ValueId> needed = upstream(builder_, outputs);
  const auto is_needed = [&](Value value) {
    return std::ranges::binary_search(needed, value.id());
  };
  Values state_inputs;
  for (std::vector<State> rest = states_; !rest.empty();) {
    const auto unread = std::stable_partition(
        rest.begin(), rest.end(), [&](const State& state) { return is_needed(state.first); });
    if (unread == rest.begin()) break;
    for (const State& state : std::span(rest.begin(), unread)) {
      model.initial_state.push_back(state.initial);
      state_inputs.push_back(state.first);
      outputs.push_back(state.current);
    }
    rest.erase(rest.begin(), unread);
    needed = upstream(builder_, outputs);
  }

  const bool whole_model = !has_cuts_ && options_.outputs.empty();
  const auto& fed = options_.inputs;
  std::vector<Port> taken;
  for (const Port& port : inputs_) {
    if (is_needed(port.value) || (port.required && whole_model) ||
        std::find(fed.begin(), fed.end(), port.name) != fed.end()) {
      model.inputs.push_back(describe(port));
      inputs.push_back(port.value);
      taken.push_back(port);
    }
  }
  if (layer_table_ != nullptr)
    fill_layer_table(format, taken, wanted, {needed.begin(), needed.end()});
  report_refusals(builder_, needed);
  inputs.insert(inputs.end(), state_inputs.begin(), state_inputs.end());
  model.graph = std::move(builder_).finish(inputs, outputs);
  return model;
}

}  // namespace forerun::import
