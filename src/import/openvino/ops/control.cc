// Branches, loops and variables.
#include <algorithm>
#include <utility>

#include "graph/control_flow.h"
#include "import/openvino/operators.h"
#include "import/openvino/ops/cell_loop.h"
#include "import/openvino/ops/port_map.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

const Network& body_of(const Call& call, size_t index) {
  if (index >= call.layer().bodies.size()) invalid("a body is missing");
  return call.layer().bodies[index];
}

// The shape with 0 for each free extent.
Shape emptied(Shape shape) {
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 0);
  return shape;
}

Value as_condition(Value value) { return reshape(cast(value, DType::boolean), Ints{}); }

Values branch(const Call& call) {
  const auto run = [&](size_t index, const char* port_map) {
    const PortMap ports(call.layer(), body_of(call, index), port_map);
    Scope scope(call.scope().session(), body_of(call, index));
    for (const PortMap::Input& input : ports.inputs)
      scope.feed(input.parameter, call[input.operand]);
    std::vector<Endpoint> wanted;
    for (const PortMap::Output& output : ports.outputs) wanted.push_back(output.source);
    return scope.compute(wanted);
  };
  return if_else(
      call[0], [&] { return run(0, "then_port_map"); }, [&] { return run(1, "else_port_map"); });
}

// A TensorIterator or a Loop as a While. Its variables are the number of the iteration, whether to
// go on, the value of each input, and for each output its last value or the list of its parts.
class Iteration {
 public:
  Iteration(const Call& call, const Network& body, const PortMap& ports)
      : call_(call), body_(body), ports_(ports) {}

  // `limit` is negative for none.
  Values run(Value limit, Value go_on) {
    Builder& builder = call_.builder();
    limit = select(less(limit, 0), builder.scalar(DType::int64, 0x1p62), limit);
    Values initial{builder.scalar(DType::int64, 0), go_on};
    for (const PortMap::Input& input : ports_.inputs) {
      initial.push_back(input.slicing ? in_parts(input) : call_[input.operand]);
      if (input.slicing) limit = minimum(limit, reshape(extent_of(initial.back(), 0), Ints{}));
    }
    // A trial of the body shows the types of the outputs.
    const Values trial = run_body(initial);
    if (const Value refused = first_refused(trial)) return Values(ports_.outputs.size(), refused);
    for (size_t index = 0; index < ports_.outputs.size(); ++index) {
      initial.push_back(before_first(ports_.outputs[index], trial[initial.size()]));
    }

    Values last = while_loop(
        initial, [&](const Values& now) { return less(now[0], limit) & now[1]; },
        [&](const Values& now) { return advance(now); });
    last.erase(last.begin(), last.end() - std::ssize(ports_.outputs));
    for (size_t index = 0; index < last.size() && !first_refused(last); ++index) {
      if (const std::optional<Slicing>& slicing = ports_.outputs[index].slicing) {
        const Value parts = slicing->stride > 0 ? last[index] : reverse(last[index], 0);
        const int axis = normalize_axis(slicing->axis, parts.rank() - 1);
        last[index] = merge_axes(move_axis(parts, 0, axis), axis, axis + 2);
      }
    }
    return last;
  }

 private:
  static Value first_refused(const Values& values) {
    const auto found = std::find_if(values.begin(), values.end(), Translator::is_refused);
    return found != values.end() ? *found : Value();
  }

  // A sliced input as a list of its parts, in the order of the iterations.
  Value in_parts(const PortMap::Input& input) const {
    const auto [given_axis, stride, start, end] = *input.slicing;
    const Value whole = call_[input.operand];
    const int axis = normalize_axis(given_axis, whole.rank());
    const Value parts = move_axis(
        split_axis(slice(whole, axis, start, end), axis, {-1, std::abs(stride)}), axis, 0);
    return stride > 0 ? parts : reverse(parts, 0);
  }

  // What an output is if there is no iteration: an empty list, the first value of the input that it
  // feeds back to, or zeros.
  Value before_first(const PortMap::Output& output, Value item) const {
    for (const PortMap::Input& input : ports_.inputs) {
      if (!output.slicing && input.next == output.source) return call_[input.operand];
    }
    Shape shape = emptied(item.type().shape.value_or(body_.port(output.source).shape));
    if (output.slicing) shape.insert(0, 0);
    return broadcast(call_.builder().scalar(item.dtype(), 0),
                     call_.builder().integers({shape.begin(), shape.end()}));
  }

  // The variables after one iteration, with this iteration's own values for the outputs.
  Values run_body(const Values& now) const {
    Scope scope(call_.scope().session(), body_);
    if (ports_.counter) {
      const Call parameter(scope, body_.layers[*ports_.counter], {});
      const Value counter = cast(now[0], parameter.type("element_type", DType::int64));
      scope.feed(*ports_.counter, unsqueeze(counter, axes_from(0, parameter.declared().rank())));
    }
    for (size_t index = 0; index < ports_.inputs.size(); ++index) {
      const PortMap::Input& input = ports_.inputs[index];
      scope.feed(input.parameter, input.slicing ? gather(now[2 + index], now[0]) : now[2 + index]);
    }
    const auto compute = [&](Endpoint endpoint) { return scope.compute({endpoint})[0]; };
    Values next{now[0] + 1, ports_.condition ? compute(*ports_.condition) : now[1]};
    for (const PortMap::Input& input : ports_.inputs) {
      next.push_back(input.next ? compute(*input.next) : now[next.size()]);
    }
    for (const PortMap::Output& output : ports_.outputs) next.push_back(compute(output.source));
    return next;
  }

  Values advance(const Values& now) const {
    Values next = run_body(now);
    if (const Value refused = first_refused(next)) return Values(now.size(), refused);
    if (ports_.condition) next[1] = as_condition(next[1]);
    size_t at = 2 + ports_.inputs.size();
    for (const PortMap::Output& output : ports_.outputs) {
      if (output.slicing) next[at] = apply(op::ListSet{}, {now[at], now[0], next[at]});
      ++at;
    }
    return next;
  }

  const Call& call_;
  const Network& body_;
  const PortMap& ports_;
};

Values iterate(const Call& call) {
  const Network& body = body_of(call, 0);
  const PortMap ports(call.layer(), body, "port_map");
  if (Values results = lower_cell_loop(call, body, ports); !results.empty()) return results;
  // With nothing to slice, the outputs' declared extents give the count.
  int64_t count = 1;
  for (size_t index = 0; index < ports.outputs.size(); ++index) {
    if (const std::optional<Slicing>& slicing = ports.outputs[index].slicing) {
      const Shape& shape = call.declared(index);
      count = shape[normalize_axis(slicing->axis, shape.rank())] / std::abs(slicing->stride);
    }
  }
  const auto is_sliced = [](const PortMap::Input& input) { return input.slicing.has_value(); };
  if (std::any_of(ports.inputs.begin(), ports.inputs.end(), is_sliced)) count = -1;
  Builder& builder = call.builder();
  return Iteration(call, body, ports)
      .run(builder.scalar(DType::int64, static_cast<double>(count)),
           builder.scalar(DType::boolean, 1));
}

Values loop(const Call& call) {
  const Network& body = body_of(call, 0);
  const PortMap ports(call.layer(), body, "port_map");
  return Iteration(call, body, ports).run(reshape(call.vector(0), Ints{}), as_condition(call[1]));
}

// The variable's value at the start of the run. An initial value that is computed is chosen by a
// flag that only the first run finds set.
Value read_variable(const Call& call) {
  Session& session = call.scope().session();
  const std::string name = call.text(call.either("variable_id", "id"), "");
  if (name.empty() || call.builder().nesting > 0)
    unsupported("it must have a name, and be in no body");
  if (const auto known = session.variables.find(name); known != session.variables.end()) {
    return known->second.at_start;
  }
  const Value initial = call.optional(0);
  const bool follows_initial = initial && session.translator.is_reshaped();
  const Shape stated = follows_initial ? initial.shape() : call.declared();
  const Type declared{initial ? initial.dtype() : call.declared_type(), stated};
  const Type type = initial ? Type::covering(initial.type(), declared) : declared;
  Translator& translator = session.translator;
  const bool fixed = initial && initial.is_constant();
  const size_t state = translator.add_state(
      fixed ? initial.tensor() : Tensor::zeros(type.dtype, emptied(stated)), type, name);
  Value value = translator.state(state);
  if (initial && !fixed) {
    Value& is_first = translator.state(translator.add_state(scalar_tensor(DType::boolean, 1)));
    value = if_else(
        std::exchange(is_first, call.builder().scalar(DType::boolean, 0)),
        [&] { return Values{initial}; }, [&] { return Values{value}; })[0];
  }
  translator.state(state) = value;
  session.variables.emplace(name, Session::Variable{state, value});
  return value;
}

}  // namespace

std::string_view written_variable(const IrLayer& layer) {
  if (layer.key == "assign") return text_of(layer.data, "variable_id");
  return layer.key == "memory" && !layer.inputs.empty() ? text_of(layer.data, "id") : "";
}

Operators control_operators() {
  static constexpr Operator table[] = {
      {"Assign", [](const Call& call) { return call[0]; }, "variable_id"},
      {"If", branch},
      {"Loop", loop},
      {"Memory", [](const Call& call) { return call.optional(0) ? call[0] : read_variable(call); },
       "id index size"},
      {"ReadValue", read_variable, "variable_shape variable_type"},
      {"TensorIterator", iterate},
  };
  return table;
}

}  // namespace forerun::import::openvino
