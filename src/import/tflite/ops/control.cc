// TFLite's branches, loops, calls and resource variables.
#include <algorithm>

#include "graph/control_flow.h"
#include "import/tflite/operators.h"

namespace forerun::import::tflite {
namespace {

// A body may assign any state, so all states pass through it after its own values.
Values with_states(Session& session, Values values) {
  for (size_t index = 0; index < session.state_count; ++index) {
    values.push_back(session.translator.state(index));
  }
  return values;
}

Values without_states(Session& session, Values values) {
  for (size_t index = session.state_count; index-- > 0; values.pop_back()) {
    session.translator.state(index) = values.back();
  }
  return values;
}

Values branch(Operator& op) {
  Session& session = op.subgraph().session();
  const auto& options = op.options<schema::If>();
  const Value condition = op.raw(0);
  Values arguments = op.raw_operands();
  arguments.erase(arguments.begin());
  if (const std::optional<double> known = condition.number()) {
    return Subgraph::call(session, known != 0 ? options.if_true() : options.if_false(), arguments);
  }
  const Values before = with_states(session, arguments);
  const auto take = [&](int64_t subgraph) {
    return with_states(session, Subgraph::call(session, subgraph, without_states(session, before)));
  };
  return without_states(session, if_else(
                                     condition, [&] { return take(options.if_true()); },
                                     [&] { return take(options.if_false()); }));
}

Values loop(Operator& op) {
  Session& session = op.subgraph().session();
  const auto& options = op.options<schema::While>();
  const Values initial = op.raw_operands();
  const schema::SubgraphRecord* body =
      item(session.file.model().subgraphs(), options.body(), "subgraph");
  const Ints inputs = to_ints(body->inputs()), outputs = to_ints(body->outputs());
  if (inputs.size() != initial.size() || outputs.size() != initial.size()) {
    invalid("the body turns {} values into {}, and the loop has {}", inputs.size(), outputs.size(),
            initial.size());
  }

  // What the body hands on as it is needs no carrying, and so stays a constant if it is one.
  const auto carried = [&](const Values& all) {
    Values changing;
    for (size_t i = 0; i < all.size(); ++i) {
      if (inputs[i] != outputs[i]) changing.push_back(all[i]);
    }
    return with_states(session, changing);
  };
  const auto whole = [&](const Values& variables) {
    const Values changing = without_states(session, variables);
    Values all = initial;
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (inputs[i] != outputs[i]) all[i] = changing[next++];
    }
    return all;
  };
  return whole(while_loop(
      carried(initial),
      [&](const Values& variables) {
        const Values results = Subgraph::call(session, options.condition(), whole(variables));
        if (results.size() != 1) invalid("the condition gives {} values", results.size());
        return results[0];
      },
      [&](const Values& variables) {
        return carried(Subgraph::call(session, options.body(), whole(variables)));
      }));
}

// A named operation that comes with a subgraph that computes it.
Values composite(Operator& op) {
  const schema::Composite* options = op.record().more_options_as_Composite();
  if (options == nullptr) invalid("the options are missing");
  return Subgraph::call(op.subgraph().session(), options->subgraph(), op.raw_operands());
}

Values initialize(Operator& op) {
  Session& session = op.subgraph().session();
  session.initializing = true;
  Subgraph::call(session, op.options<schema::CallOnce>().subgraph(), {});
  session.initializing = false;
  return {};
}

Values variable_handle(Operator& op) {
  auto& variables = op.subgraph().session().variables;
  const auto& options = op.options<schema::Variable>();
  const std::string name = text(options.container()) + "/" + text(options.name());
  auto found = std::find_if(variables.begin(), variables.end(),
                            [&](const Session::Variable& known) { return known.name == name; });
  if (found == variables.end()) found = variables.insert(found, {name});
  return {op.builder().scalar(DType::int32, static_cast<double>(found - variables.begin()))};
}

Session::Variable& variable_of(Operator& op) {
  auto& variables = op.subgraph().session().variables;
  const int64_t handle = op.integer(0);
  if (handle < 0 || handle >= std::ssize(variables)) invalid("{} is no variable's handle", handle);
  return variables[handle];
}

Values read_variable(Operator& op) {
  const Session::Variable& variable = variable_of(op);
  if (!variable.state) invalid(R"(variable "{}" is read before it is assigned)", variable.name);
  return {op.subgraph().session().translator.state(*variable.state)};
}

Values assign_variable(Operator& op) {
  Session& session = op.subgraph().session();
  Session::Variable& variable = variable_of(op);
  const Value value = op.raw(1);
  if (session.initializing || !variable.state) {
    if (op.builder().nesting > 0) {
      unsupported(R"(variable "{}" gets its first value in a loop or branch)", variable.name);
    }
    if (session.initializing) {
      variable.state = session.add_state(value.tensor().clone(), variable.name);
      return {};
    }
    // Every run assigns it before reading it, so the first value is never seen.
    const bool fixed = value.type().is_static();
    variable.state = session.add_state(
        Tensor::zeros(value.dtype(), fixed ? value.shape() : Shape()), variable.name);
  }
  session.translator.state(*variable.state) = value;
  return {};
}

}  // namespace

std::span<const Row> control_operators() {
  static constexpr Row table[] = {
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE", initialize},
      {"IF", branch},
      {"READ_VARIABLE", read_variable},
      {"STABLEHLO_COMPOSITE", composite},
      {"VAR_HANDLE", variable_handle},
      {"WHILE", loop},
  };
  return table;
}

}  // namespace forerun::import::tflite
