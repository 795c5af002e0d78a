// Variables. A variable is a constant, unless a run assigns to it.
#include "import/tensorflow/ops/resources.h"

#include "import/tensorflow/checkpoint.h"

namespace forerun::import::tensorflow {
namespace {

template <Value (*lower)(const Call&)>
Items use(Session& session, const NodeDef& node, const Items& inputs) {
  return {{on_variable(session, node, inputs, [](const Call& in) { return lower(in); })}};
}

// A failure goes into the variable, as nothing else depends on the node.
template <Value (*lower)(const Call&)>
Items update(Session& session, const NodeDef& node, const Items& inputs) {
  session.write(target(inputs),
                on_variable(session, node, inputs, [](const Call& in) { return lower(in); }));
  return {inputs[0]};
}

Items assign(Session& session, const NodeDef& node, const Items& inputs) {
  Resource& variable = target(inputs);
  const Item& given = input(inputs, 1);
  if (!session.is_running() && !given.value && given.texts.size() == 2) {
    variable.saved_as = given.texts;
    variable.current = {};
  } else {
    const auto value = [&] { return Items{{session.tensor(given)}}; };
    session.write(variable, session.guarded(node, {given}, value)[0].value);
  }
  return {inputs[0]};
}

// (prefix, keys, slices) A tensor is read only once a run needs its variable.
Items restore(Session& /*session*/, const NodeDef& /*node*/, const Items& inputs) {
  const std::vector<std::string_view>& keys = input(inputs, 1).texts;
  const std::vector<std::string_view>& slices = input(inputs, 2).texts;
  Items results;
  for (size_t index = 0; index < keys.size(); ++index) {
    const std::string_view slice = slices.empty() ? "" : slices[std::min(index, slices.size() - 1)];
    results.push_back({.texts = {keys[index], slice}});
  }
  return results;
}

Items is_initialized(Session& session, const NodeDef& /*node*/, const Items& inputs) {
  const Resource& variable = target(inputs);
  return {
      {session.builder().scalar(DType::boolean, variable.current || !variable.saved_as.empty())}};
}

Items do_nothing(Session& /*session*/, const NodeDef& /*node*/, const Items& /*inputs*/) {
  return {};
}

Value as_operator(std::string_view type, const Call& in) {
  return lower_operator(type, in, in.operands)[0];
}

// (variable, indices, updates) Whole rows change.
template <Function::Kind combine>
Value scatter_rows(const Call& in) {
  const Value updates = broadcast(in[2], concat({shape_of(in[1]), extents_of(in[0], 1)}, 0));
  return apply(op::ScatterNd{combine}, {in[0], unsqueeze(in[1], {-1}), updates});
}

// (state, algorithm, count) The state of tf.random.Generator is a counter of 128 bits, and a key.
Value skip_blocks(const Call& in) {
  const Value state = cast(in[0], DType::uint64);
  const Value before = slice(state, 0, 0, 1);
  const Value low = before + cast(in[2], DType::uint64) * 256;
  const Value high = slice(state, 0, 1, 2) + cast(less(low, before), DType::uint64);
  return cast(concat({low, high, slice(state, 0, 2, to_end)}, 0), in[0].dtype());
}

Items read_and_skip(Session& session, const NodeDef& node, const Items& inputs) {
  const Value before = session.read(target(inputs));
  update<skip_blocks>(session, node, inputs);
  return {{before}};
}

Value itself(const Call& in) { return in[0]; }
Value sum(const Call& in) { return in[0] + in[1]; }
Value difference(const Call& in) { return in[0] - in[1]; }
Value gather_rows(const Call& in) { return as_operator("Gather", in); }
Value gather_variable_at(const Call& in) { return as_operator("GatherNd", in); }
Value measure(const Call& in) { return as_operator("Shape", in); }

Value add_at(const Call& in) { return as_operator("TensorScatterAdd", in); }
Value replace_at(const Call& in) { return as_operator("TensorScatterUpdate", in); }
Value replace_slice(const Call& in) { return as_operator("TensorStridedSliceUpdate", in); }

}  // namespace

Items declare(Session& session, const NodeDef& node, const Items& /*inputs*/) {
  const std::string_view shared = node.attribute("shared_name").text(attribute_field::s);
  Resource& resource = session.resource(shared.empty() ? node.name : shared);
  const std::string_view container = node.attribute("container").text(attribute_field::s);
  if (resource.container.value_or(container) != container) {
    unsupported(R"(two containers each have a variable or table named "{}")", resource.name);
  }
  resource.container = container;
  return {{.resource = &resource, .is_reference = node.op.starts_with("Variable")}};
}

Resource& target(const Items& inputs) {
  if (input(inputs, 0).resource == nullptr) unsupported("its variable or table is not known");
  return *inputs[0].resource;
}

Value on_variable(Session& session, const NodeDef& node, Items inputs,
                  FunctionRef<Value(const Call&)> lower) {
  if (!Translator::is_refused(input(inputs, 0).value)) inputs[0] = {session.read(target(inputs))};
  return session
      .guarded(node, inputs,
               [&] {
                 return Items{{lower({node.attributes(), session.tensors(inputs)})}};
               })[0]
      .value;
}

ItemOperators resource_operators() {
  static constexpr ItemOperator operators[] = {
      {"Assign", assign},
      {"AssignAdd", update<sum>},
      {"AssignAddVariableOp", update<sum>},
      {"AssignSub", update<difference>},
      {"AssignSubVariableOp", update<difference>},
      {"AssignVariableOp", assign},
      {"DisableCopyOnRead", do_nothing},
      {"IsVariableInitialized", is_initialized},
      {"ReadVariableOp", use<itself>},
      {"ResourceGather", use<gather_rows>},
      {"ResourceGatherNd", use<gather_variable_at>},
      {"ResourceScatterAdd", update<scatter_rows<Function::add>>},
      {"ResourceScatterNdAdd", update<add_at>},
      {"ResourceScatterNdUpdate", update<replace_at>},
      {"ResourceScatterUpdate", update<scatter_rows<Function::identity>>},
      {"ResourceStridedSliceAssign", update<replace_slice>},
      {"RestoreV2", restore},
      {"RngReadAndSkip", read_and_skip},
      {"ScatterAdd", update<scatter_rows<Function::add>>},
      {"ScatterUpdate", update<scatter_rows<Function::identity>>},
      {"StridedSliceAssign", update<replace_slice>},
      {"VarHandleOp", declare},
      {"VarIsInitializedOp", is_initialized},
      {"Variable", declare},
      {"VariableShape", use<measure>},
      {"VariableV2", declare},

  };
  return operators;
}

Resource& Session::resource(std::string_view name) {
  return resources_.try_emplace(name, Resource{name}).first->second;
}

// A graph that comes with a checkpoint, and not as a SavedModel, has its variables' names for keys.
Value Session::read(Resource& variable) {
  if (variable.current) return variable.current;
  const auto load = [&] {
    if (model_.checkpoint == nullptr) {
      unsupported(
          "it has no value; a SavedModel needs its variables folder, and a graph that is not "
          "frozen needs its checkpoint, given with --weights");
    }
    const std::vector<std::string_view>& saved = variable.saved_as;
    return Values{builder().constant(
        saved.empty()
            ? model_.checkpoint->tensor(variable.key.empty() ? variable.name : variable.key)
            : model_.checkpoint->tensor(saved[0], saved[1]))};
  };
  variable.current = translator_.layer({std::string(variable.name), "variable"}, {}, 1, load)[0];
  return variable.current;
}

void Session::write(Resource& variable, Value value) {
  variable.is_assigned = is_running_;
  if (!is_running_ || variable.state) variable.current = value;
}

void Session::begin_run(const std::set<std::string_view>& stateful) {
  for (const std::string_view name : stateful) {
    Resource& variable = resource(name);
    if (!read(variable).is_constant()) continue;
    const bool is_shared = !translator_.options().signatures.empty();
    variable.state =
        translator_.add_state(variable.current.tensor(), {}, std::string(is_shared ? name : ""));
    variable.current = translator_.state(*variable.state);
  }
  is_running_ = true;
}

std::set<std::string_view> Session::end_run() {
  std::set<std::string_view> assigned;
  for (const auto& [name, variable] : resources_) {
    if (variable.is_assigned) assigned.insert(name);
    if (variable.state) translator_.state(*variable.state) = variable.current;
  }
  return assigned;
}

}  // namespace forerun::import::tensorflow
