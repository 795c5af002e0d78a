// If, Loop and Scan.
#include "import/onnx/ops/control.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

Value as_scalar(Value x) { return reshape(x, Ints{}); }

Values part(const Values& values, size_t first, size_t end = SIZE_MAX) {
  const auto at = [&](size_t index) {
    return values.begin() + static_cast<ptrdiff_t>(std::min(index, values.size()));
  };
  return {at(first), at(end)};
}

Values followed_by(Values a, const Values& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// What a stacked result is after no turns: it has its items' rank, with 0 for their free extents.
Value empty_list(Value item) {
  Ints shape{0};
  for (const int64_t extent : item.type().shape.value_or(Shape{0})) {
    shape.push_back(std::max<int64_t>(extent, 0));
  }
  return item.builder().constant(Tensor(item.dtype(), Shape(shape)));
}

// Takes the number of a turn and the carried values. Gives their next values, then one item for
// each stacked result.
using Turn = FunctionRef<Values(Value, const Values&)>;

// Runs turns for as long as `go_on` holds of the same two. Gives the last carried values, then the
// stacked results.
Values repeat(Builder& builder, const Values& initial, size_t stacked_count,
              FunctionRef<Value(Value, const Values&)> go_on, Turn turn) {
  const size_t carried = initial.size();
  const auto checked_turn = [&](Value number, const Values& current) {
    Values results = turn(number, current);
    if (results.size() < carried + stacked_count) {
      invalid("the body gives {} results, expected {}", results.size(), carried + stacked_count);
    }
    std::for_each(results.begin(), results.end(), expect_tensor);
    return results;
  };
  Values variables = followed_by({builder.scalar(DType::int64, 0)}, initial);
  if (stacked_count > 0) {
    // A trial turn on placeholders finds the types of the items. Its nodes go unused.
    Values placeholders;
    for (const Value value : initial) placeholders.push_back(builder.input(value.type()));
    const Values trial = checked_turn(builder.input(variables[0].type()), placeholders);
    for (const Value item : part(trial, carried, carried + stacked_count)) {
      variables.push_back(empty_list(item));
    }
  }
  const auto condition = [&](const Values& now) {
    return go_on(now[0], part(now, 1, 1 + carried));
  };
  const auto body = [&](const Values& now) {
    Values next = followed_by({now[0] + 1}, checked_turn(now[0], part(now, 1, 1 + carried)));
    next.resize(now.size());
    for (size_t index = 1 + carried; index < now.size(); ++index) {
      if (next[index].op<op::Refused>() != nullptr) continue;
      next[index] = apply(op::ListSet{}, {now[index], now[0], next[index]});
    }
    return next;
  };
  return part(while_loop(variables, condition, body), 1);
}

size_t stacked_count(const Call& node, size_t carried) {
  return std::max(node.output_count(), carried) - carried;
}

Results lower_if(const Call& node) {
  const auto branch = [&](bool holds) {
    return node.run(holds ? "then_branch" : "else_branch", {});
  };
  SequenceTypes types;
  const bool is_settled = node[0].is_constant();
  const auto packed = [&](bool holds) {
    return is_settled ? branch(holds) : pack_sequences(branch(holds), types);
  };
  const Values results = if_else(
      node[0], [&] { return packed(true); }, [&] { return packed(false); });
  return unpack_sequences(results, types);
}

// ONNX Runtime gives a body its counter and its condition as vectors if it declares them so.
Value as_declared(const Call& node, size_t input, Value scalar) {
  const std::vector<InputDef>& inputs = node.body("body").inputs;
  if (input >= inputs.size()) return scalar;
  return declared_rank(Proto(inputs[input].type_message)) > 0 ? unsqueeze(scalar, {0}) : scalar;
}

// The condition is carried as the first value. As in ONNX Runtime, the body's counts even where the
// node gives no first one.
Results lower_loop(const Call& node) {
  Builder& builder = node.builder();
  const Value first =
      node[1] ? as_scalar(expect_tensor(node[1])) : builder.scalar(DType::boolean, 1);
  SequenceTypes types;
  const Values initial = pack_sequences(followed_by({first}, part(node.inputs(), 2)), types);
  const auto go_on = [&](Value number, const Values& carried) {
    return node[0] ? less(number, as_scalar(expect_tensor(node[0]))) & carried[0] : carried[0];
  };
  const auto turn = [&](Value number, const Values& carried) {
    Values inputs = followed_by({as_declared(node, 0, number)}, unpack_sequences(carried, types));
    inputs[1] = as_declared(node, 1, inputs[1]);
    const Values given = node.run("body", inputs);
    Values results = pack_sequences(part(given, 0, initial.size()), types);
    if (!results.empty() && results[0].op<op::Refused>() == nullptr) {
      results[0] = as_scalar(results[0]);
    }
    return followed_by(results, part(given, initial.size()));
  };
  // The body is built anew for as long as it shows that the sequences hold more than was known.
  for (SequenceTypes assumed = types;; assumed = types) {
    const Values last =
        repeat(builder, initial, stacked_count(node, initial.size() - 1), go_on, turn);
    if (types == assumed) return part(unpack_sequences(last, types), 1);
  }
}

// The entry of a list attribute, in which a missing one is 0.
int64_t entry(const Call& node, std::string_view name, size_t index) {
  const Ints list = node.integers(name);
  return index < list.size() ? list[index] : 0;
}

Values scan_once(const Call& node, const Values& inputs) {
  const int64_t scanned_count = node.integer("num_scan_inputs");
  if (scanned_count < 1 || scanned_count > std::ssize(inputs)) {
    invalid("num_scan_inputs is {}, and there are {} inputs", scanned_count, inputs.size());
  }
  const size_t carried = inputs.size() - scanned_count;
  Values scanned = part(inputs, carried);
  for (size_t index = 0; index < scanned.size(); ++index) {
    Value& x = scanned[index];
    if (const int64_t axis = entry(node, "scan_input_axes", index)) x = move_axis(x, axis, 0);
    if (entry(node, node.version() < 9 ? "directions" : "scan_input_directions", index) != 0) {
      x = reverse(x, 0);
    }
    const int64_t first = scanned[0].extent(0), own = x.extent(0);
    if (first != Shape::free && own != Shape::free && own != first) {
      invalid("the scanned inputs have {} and {} steps", first, own);
    }
  }
  Values results = scan(part(inputs, 0, carried), scanned, stacked_count(node, carried),
                        [&](const Values& in) { return node.run("body", in); });
  for (size_t index = 0; carried + index < results.size(); ++index) {
    Value& y = results[carried + index];
    if (entry(node, "scan_output_directions", index) != 0) y = reverse(y, 0);
    if (const int64_t axis = entry(node, "scan_output_axes", index)) y = move_axis(y, 0, axis);
  }
  return results;
}

// In opset 8 every input and output has a batch axis before the others.
Results lower_scan(const Call& node) {
  if (node.version() >= 9) return scan_once(node, node.inputs());
  node.refuse_inputs({0});
  if (!node[1]) invalid("there is nothing to scan");
  return scan({}, part(node.inputs(), 1), node.output_count(),
              [&](const Values& in) { return scan_once(node, in); });
}

}  // namespace

Values scan(const Values& state, const Values& scanned, size_t stacked,
            FunctionRef<Values(const Values&)> body) {
  const Value length = as_scalar(extent_of(scanned[0], 0));
  const auto turn = [&](Value number, Values inputs) {
    for (const Value sequence : scanned) inputs.push_back(gather(sequence, number));
    return body(inputs);
  };
  return repeat(
      length.builder(), state, stacked,
      [&](Value number, const Values&) { return less(number, length); }, turn);
}

Operators control_operators() {
  static constexpr Operator table[] = {
      {"If", lower_if, "else_branch then_branch"},
      {"Loop", lower_loop, "body", opens_wrapped},
      {"Scan", lower_scan, "scan_output_axes scan_output_directions"},
  };
  return table;
}

}  // namespace forerun::import::onnx
