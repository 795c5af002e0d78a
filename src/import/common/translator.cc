#include "import/common/translator.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/spelling.h"
#include "graph/ops/control.h"
#include "import/common/labels.h"
#include "import/common/layer_table.h"
#include "import/common/refusals.h"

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

// An alias that stands for two tensors, or is another's name, names none.
void drop_ambiguous_aliases(std::vector<TensorInfo>& tensors) {
  std::unordered_map<std::string, int> uses;
  for (TensorInfo& tensor : tensors) {
    std::erase(tensor.aliases, tensor.name);
    std::ranges::sort(tensor.aliases);
    tensor.aliases.erase(std::unique(tensor.aliases.begin(), tensor.aliases.end()),
                         tensor.aliases.end());
    ++uses[tensor.name];
    for (const std::string& alias : tensor.aliases) ++uses[alias];
  }
  for (TensorInfo& tensor : tensors) {
    std::erase_if(tensor.aliases, [&](const std::string& alias) { return uses[alias] > 1; });
  }
}

// Puts the ports that `names` lists into that order, among the places that they hold.
template <class Port>
void order_as_listed(std::vector<Port>& ports, const std::vector<std::string>& names) {
  const auto place = [&](const Port& port) { return std::ranges::find(names, port.name); };
  std::vector<Port> listed;
  std::ranges::copy_if(ports, std::back_inserter(listed),
                       [&](const Port& port) { return place(port) != names.end(); });
  std::ranges::stable_sort(listed, {}, place);
  auto next = listed.begin();
  for (Port& port : ports) {
    if (place(port) != names.end()) port = *next++;
  }
}

}  // namespace

bool Translator::Port::is_named(const std::string& wanted) const {
  return name == wanted || std::ranges::find(aliases, wanted) != aliases.end();
}

void Translator::Port::rename(const std::string& wanted) {
  if (name != wanted) aliases.push_back(std::exchange(name, wanted));
}

Translator::Translator(const Source& source)
    : options_(source.options), layer_table_(source.layer_table), builder_(source.evaluator) {
  if (layer_table_ != nullptr) layer_table_->start();
}

bool Translator::is_fed(const std::string& name) const {
  return std::ranges::find(options_.inputs, name) != options_.inputs.end();
}

// Which input a shape without a name is meant for shows only at the end, so each that may be the
// only one takes it. `check_shapes` reports what does not fit.
std::optional<Shape> Translator::shape_for(const Port& input, const std::optional<Shape>& stated) {
  for (const auto& [name, shape] : options_.shapes) {
    const bool meant =
        name.empty() ? options_.inputs.empty() || is_fed(input.name) : input.is_named(name);
    if (!meant || (stated && stated->rank() != shape.rank())) continue;
    is_reshaped_ = is_reshaped_ || (stated && !stated->admits(shape));
    return shape;
  }
  return stated;
}

void Translator::check_shapes(const std::vector<Port>& taken) const {
  for (const NamedShape& given : options_.shapes) {
    if (given.name.empty() && taken.size() != 1) {
      misuse("the model has {} inputs, so the shape {} needs the name of one", taken.size(),
             given.shape);
    }
    const auto input = std::ranges::find_if(inputs_, [&](const Port& port) {
      return given.name.empty() ? port.value == taken[0].value : port.is_named(given.name);
    });
    if (input == inputs_.end()) {
      std::vector<std::string_view> known;
      for (const Port& port : inputs_) known.emplace_back(port.name);
      misuse(R"(a shape is given for "{}", which is no input; the nearest names are {})",
             given.name, nearest_names(given.name, known));
    }
    if (std::ranges::any_of(given.shape, [](int64_t extent) { return extent < Shape::free; })) {
      misuse(R"(the shape for "{}" has a negative extent)", input->name);
    }
    if (input->value.has_rank() && input->value.rank() != given.shape.rank()) {
      misuse(R"(input "{}" has {} axes, and the shape {} has {})", input->name, input->value.rank(),
             given.shape, given.shape.rank());
    }
  }
}

Value Translator::input(const TensorInfo& info, bool required) {
  Port port{info.name, {}, info.quantization, info.aliases, info.labels, required};
  if (const auto fed = std::ranges::find_first_of(info.aliases, options_.inputs);
      fed != info.aliases.end() && !is_fed(info.name)) {
    port.rename(*fed);
  }
  std::optional<Shape> shape = shape_for(port, info.shape);
  if (layer_table_ != nullptr) shape = layer_table_->shape_of({.name = port.name, .shape = shape});
  port.value = builder_.input({info.dtype, shape});
  inputs_.push_back(port);
  named_.emplace(port.name, port);
  for (const std::string& alias : port.aliases) named_.emplace(alias, port);
  return port.value;
}

Value Translator::try_input(const std::string& name, FunctionRef<TensorInfo()> describe,
                            bool required) {
  const Value value =
      layer({name, "input"}, {}, 1, [&] { return Values{input(describe(), required)}; })[0];
  if (is_refused(value)) {
    refused_inputs_.push_back(name);
    named_.emplace(name, Port{name, value});
  }
  return value;
}

Value Translator::name(const std::string& name, Value value,
                       const std::optional<Quantization>& quantization) {
  if (builder_.nesting > 0 || !value || named_.contains(name)) return value;
  if (is_fed(name)) {
    // A second name for one of the model's own inputs is no cut.
    const auto same = std::ranges::find(inputs_, value, &Port::value);
    if (same != inputs_.end() && !is_fed(same->name)) {
      same->rename(name);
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

size_t Translator::add_state(const Tensor& initial, const std::optional<Type>& type,
                             std::string name) {
  const Value value = builder_.input(type.value_or(Type::of(initial)));
  states_.push_back({initial, value, value, std::move(name)});
  return states_.size() - 1;
}

void Translator::output(const std::string& name, Value value,
                        const std::optional<Quantization>& quantization,
                        std::vector<std::string> aliases, std::vector<std::string> labels) {
  outputs_.push_back({name, value, quantization, std::move(aliases), std::move(labels)});
  named_.emplace(name, outputs_.back());
}

void Translator::set_metadata(Metadata metadata, std::vector<std::string> classes) {
  classes_ = classes.empty() ? find_labels(metadata) : std::move(classes);
  metadata_ = std::move(metadata);
}

void Translator::label(Value value, std::vector<std::string> labels) {
  labels_[value.id()] = std::move(labels);
}

const Translator::Port& Translator::find(const std::string& name) const {
  for (const Port& output : outputs_) {
    if (output.name == name) return output;
  }
  for (const Port& output : outputs_) {
    if (output.is_named(name)) return output;
  }
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& entry : named_) known.emplace_back(entry.first);
  misuse(R"(no tensor is named "{}"; the nearest names are {})", name, nearest_names(name, known));
}

TensorInfo Translator::describe(const Port& port) {
  return {port.name,         port.value.dtype(), port.value.type().shape,
          port.quantization, port.aliases,       port.labels};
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

std::vector<Translator::Port> Translator::wanted_outputs() const {
  std::vector<Port> wanted = options_.outputs.empty() ? outputs_ : std::vector<Port>();
  for (const std::string& name : options_.outputs) wanted.emplace_back(find(name)).rename(name);
  if (wanted.empty()) invalid("the model has no outputs");
  return wanted;
}

// The shortest name of each. Empty unless all have one.
std::vector<std::string> Translator::names_of(const Values& values) const {
  std::vector<std::string> names(values.size());
  for (const auto& [name, port] : named_) {
    const auto found = std::ranges::find(values, port.value);
    if (found == values.end()) continue;
    std::string& best = names[found - values.begin()];
    if (best.empty() || std::pair(name.size(), name) < std::pair(best.size(), best)) best = name;
  }
  return std::ranges::count(names, "") == 0 ? names : std::vector<std::string>();
}

ImportedModel Translator::finish(const std::string& format, std::string_view advice) {
  number_repeated_names(outputs_);
  for (const std::string& name : options_.inputs) find(name);
  const std::vector<Port> wanted = wanted_outputs();

  ImportedModel model{.format = format};
  Values inputs, outputs;
  for (const Port& port : wanted) {
    model.outputs.push_back(describe(port));
    outputs.push_back(port.value);
    if (const auto labels = labels_.find(port.value.id()); labels != labels_.end()) {
      model.outputs.back().labels = labels->second;
    }
  }

  // State is kept if the outputs read it, or if other state that is kept does.
  std::vector<ValueId> needed = upstream(builder_, outputs);
  const auto is_needed = [&](Value value) {
    return std::ranges::binary_search(needed, value.id());
  };
  const bool whole_model = !has_cuts_ && options_.outputs.empty();
  const auto is_kept = [&](const State& state) {
    const bool changes = state.current != state.first && !is_refused(state.current);
    return is_needed(state.first) || (whole_model && changes && !state.name.empty());
  };
  Values state_inputs;
  for (std::vector<State> rest = states_; !rest.empty();) {
    const auto unread = std::stable_partition(rest.begin(), rest.end(), is_kept);
    if (unread == rest.begin()) break;
    for (const State& state : std::span(rest.begin(), unread)) {
      model.initial_state.push_back(state.initial);
      model.state_names.push_back(state.name);
      state_inputs.push_back(state.first);
      outputs.push_back(state.current);
    }
    rest.erase(rest.begin(), unread);
    needed = upstream(builder_, outputs);
  }

  std::vector<Port> taken;
  model.ignored_inputs = refused_inputs_;
  for (const Port& port : inputs_) {
    if (is_needed(port.value) || (port.required && whole_model) || is_fed(port.name)) {
      taken.push_back(port);
    } else {
      model.ignored_inputs.push_back(port.name);
      std::ranges::copy(port.aliases, std::back_inserter(model.ignored_inputs));
    }
  }
  order_as_listed(taken, options_.inputs);
  check_shapes(taken);
  for (const Port& port : taken) {
    model.inputs.push_back(describe(port));
    inputs.push_back(port.value);
  }
  drop_ambiguous_aliases(model.inputs);
  drop_ambiguous_aliases(model.outputs);
  add_labels(classes_, model.outputs);
  model.metadata = metadata_;

  if (layer_table_ != nullptr)
    fill_layer_table(format, taken, wanted, {needed.begin(), needed.end()});
  report_refusals(builder_, needed, advice, [&](const Values& cut) { return names_of(cut); });
  inputs.insert(inputs.end(), state_inputs.begin(), state_inputs.end());
  model.graph = std::move(builder_).finish(inputs, outputs);
  return model;
}

}  // namespace forerun::import
