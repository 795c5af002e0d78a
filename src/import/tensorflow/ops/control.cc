// Calls, branches and loops, and the nodes that only pass on what they are given.
#include <algorithm>

#include "import/tensorflow/call.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

// A scalar is true unless it is zero, and any other tensor unless it is empty.
Value truth(Value x) {
  if (Translator::is_refused(x)) return x;
  if (x.has_rank() && x.rank() == 0) return cast(x, DType::boolean);
  const Value is_scalar = equal(as_scalar(shape_of(shape_of(x))), 0);
  const Value any = reduce(Reduction::max, reshape(cast(x, DType::boolean), Ints{-1}), {0});
  return select(is_scalar, any, greater(reduce(Reduction::product, shape_of(x), {0}), 0));
}

Items after_first(const Items& inputs) {
  input(inputs, 0);
  return {inputs.begin() + 1, inputs.end()};
}

Items lower_if(Session& session, const NodeDef& node, const Items& inputs) {
  const Items arguments = after_first(inputs);
  Items blocking{inputs[0]};
  if (Translator::is_refused(inputs[0].value)) {
    // The refusal lists what the branches lack too.
    for (const std::string_view side : {"then_branch", "else_branch"}) {
      std::ranges::copy(session.call(node.function(side), arguments), std::back_inserter(blocking));
    }
  }
  return session.guarded(node, blocking, [&] {
    return session.branch(
        truth(session.tensor(inputs[0])), arguments,
        [&] { return session.call(node.function("then_branch"), arguments); },
        [&] { return session.call(node.function("else_branch"), arguments); });
  });
}

// Halves the branches at each level. An index that is out of range takes the last.
Items choose(Session& session, Value index, std::span<const Proto> branches, size_t first,
             const Items& arguments) {
  if (branches.size() == 1) return session.call(function_name(branches[0]), arguments);
  const size_t half = branches.size() / 2;
  return session.branch(
      greater_equal(index, 0) & less(index, static_cast<double>(first + half)), arguments,
      [&] { return choose(session, index, branches.first(half), first, arguments); },
      [&] { return choose(session, index, branches.subspan(half), first + half, arguments); });
}

Items lower_case(Session& session, const NodeDef& node, const Items& inputs) {
  const std::vector<Proto> branches = node.attribute("branches")
                                          .message(attribute_field::list)
                                          .messages(attribute_field::list_func);
  if (branches.empty()) invalid("it has no branches");
  const Items arguments = after_first(inputs);
  return session.guarded(node, {inputs[0]}, [&] {
    return choose(session, session.tensor(inputs[0]), branches, 0, arguments);
  });
}

Items lower_while(Session& session, const NodeDef& node, const Items& inputs) {
  const auto condition = [&](const Items& variables) {
    return truth(session.tensor(input(session.call(node.function("cond"), variables), 0)));
  };
  const auto body = [&](const Items& variables) {
    return session.call(node.function("body"), variables);
  };
  return session.loop(inputs, inputs, condition, body);
}

Items lower_call(Session& session, const NodeDef& node, const Items& inputs) {
  return session.call(node.function("f"), inputs);
}

// (condition, data...) The message has the data that are constant texts.
Items lower_assert(Session& session, const NodeDef& node, const Items& inputs) {
  std::string message = "the model's assertion failed:";
  for (const Item& item : after_first(inputs)) {
    for (const std::string_view text : item.texts) (message += ' ') += text;
  }
  if (message.ends_with("failed:")) message.pop_back();
  const auto holds = [&] { return Items{{truth(session.tensor(inputs[0]))}}; };
  session.assertions.push_back(
      {session.guarded(node, {inputs[0]}, holds)[0].value, message, session.builder().layer()});
  return {};
}

// The generator that TensorFlow chooses on a CPU.
Items philox_number(Session& session, const NodeDef& /*node*/, const Items& /*inputs*/) {
  return {{session.builder().scalar(DType::int32, 1)}};
}

Items pass_on(Session& /*session*/, const NodeDef& /*node*/, const Items& inputs) { return inputs; }

Items give_nothing(Session& /*session*/, const NodeDef& /*node*/, const Items& /*inputs*/) {
  return {};
}

Items give_opaque(Session& /*session*/, const NodeDef& /*node*/, const Items& /*inputs*/) {
  return {Item()};
}

Items copy(Session& session, const NodeDef& node, const Items& inputs) {
  const Item& item = input(inputs, 0);
  return {item.is_reference && node.op != "RefIdentity" ? Item{session.tensor(item)} : item};
}

// Which side is live is settled where the sides merge.
Items lower_switch(Session& /*session*/, const NodeDef& /*node*/, const Items& inputs) {
  return {input(inputs, 0), input(inputs, 0)};
}

// A Merge that ends a conditional, or that heads a loop which is being lowered, does not get here.
Items lower_merge(Session& session, const NodeDef& /*node*/, const Items& inputs) {
  if (inputs.size() != 1) {
    unsupported("it is within a loop, or its inputs are not the two sides of one condition");
  }
  return {inputs[0], {session.builder().scalar(DType::int32, 0)}};
}

}  // namespace

ItemOperators control_operators() {
  static constexpr ItemOperator operators[] = {
      {"Assert", lower_assert},
      {"Case", lower_case},
      {"Enter", pass_on},
      {"FakeParam", give_opaque},
      {"Identity", copy},
      {"IdentityN", pass_on},
      {"If", lower_if},
      {"LoopCond", copy},
      {"Merge", lower_merge},
      {"NextIteration", copy},
      {"NoOp", give_nothing},
      {"OptionalFromValue", give_opaque},
      {"OptionalNone", give_opaque},
      {"PartitionedCall", lower_call},
      {"PlaceholderWithDefault", copy},
      {"Print", copy},
      {"PrintV2", give_nothing},
      {"StatefulPartitionedCall", lower_call},
      {"StatelessCase", lower_case},
      {"StatelessIf", lower_if},
      {"StatelessRandomGetAlg", philox_number},
      {"StatelessWhile", lower_while},
      {"Switch", lower_switch},
      {"While", lower_while},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
