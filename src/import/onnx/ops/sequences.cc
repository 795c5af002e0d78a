// Sequences, and optionals that hold a tensor or nothing. A sequence is a list of values for as
// long as the file fixes its length and the positions in it, and is packed otherwise.
#include "import/onnx/ops/sequences.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/packed_sequence.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

constexpr int64_t most_listed = 4096;

bool is_sequence(Value value) {
  return value.op<Wrapped>() != nullptr && value.op<Wrapped>()->kind != Wrapped::narrow;
}

const Wrapped& sequence_in(Value value) {
  if (!is_sequence(value)) invalid("expected a sequence");
  return *value.op<Wrapped>();
}

// Nothing if the sequence is packed.
std::optional<Values> listed_items(Value sequence) {
  if (sequence_in(sequence).kind == Wrapped::packed) return std::nullopt;
  Values items;
  for (size_t index = 0; index < sequence.producer()->inputs.size(); ++index) {
    items.push_back(sequence.operand(index));
  }
  return items;
}

Value list_of(Builder& builder, const Values& values, DType dtype) {
  Items items{{dtype}, true};
  for (const Value value : values) items = Items::covering(items, {expect_tensor(value).type()});
  return builder.add(Wrapped{.items = items}, values)[0];
}

Value packed_form(Value sequence) {
  const std::optional<Values> items = listed_items(sequence);
  if (!items) return sequence.operand(0);
  Value packed = sequence.builder().integers({});
  for (const Value item : *items) packed = apply(SequenceEdit{item.dtype()}, {packed, {}, item});
  return packed;
}

Value from_packed(Value packed, const Items& items) {
  return apply(Wrapped{.kind = Wrapped::packed, .items = items}, {packed});
}

// The items, if the file fixes both them and the position.
std::optional<Values> fixed_items(Value sequence, Value position) {
  std::optional<Values> items = listed_items(sequence);
  const bool is_fixed =
      items && std::ssize(*items) < most_listed && (!position || position.is_constant());
  return is_fixed ? items : std::nullopt;
}

// A constant position, which may count from the back, in [0, last].
int64_t place_in(const Values& items, Value position, int64_t last) {
  const int64_t given = position ? to_integer(position.tensor()) : last;
  const int64_t place = given < 0 ? given + std::ssize(items) : given;
  if (place < 0 || place > last)
    invalid("a sequence of {} has no position {}", items.size(), given);
  return place;
}

Value length_of(Value sequence) {
  if (const std::optional<Values> items = listed_items(sequence)) {
    return sequence.builder().scalar(DType::int64, static_cast<double>(items->size()));
  }
  return apply(SequenceRead{sequence_in(sequence).items.type}, {packed_form(sequence)});
}

// The first pass over a loop's body sees its counter as a constant, which may lie past the end.
Value item_at(Value sequence, Value position) {
  const std::optional<Values> items = fixed_items(sequence, position);
  if (items && (sequence.builder().nesting == 0 ||
                (position.number() < std::ssize(*items) && !items->empty()))) {
    return (*items)[place_in(*items, position, std::ssize(*items) - 1)];
  }
  const Items& known = sequence_in(sequence).items;
  return apply(SequenceRead{known.none ? Type{known.type.dtype} : known.type},
               {packed_form(sequence), position});
}

Value inserted(Value sequence, Value item, Value position = {}) {
  if (std::optional<Values> items = fixed_items(sequence, position)) {
    items->insert(items->begin() + place_in(*items, position, std::ssize(*items)), item);
    return list_of(item.builder(), *items, item.dtype());
  }
  const Items items = Items::covering(sequence_in(sequence).items, {expect_tensor(item).type()});
  return from_packed(apply(SequenceEdit{items.type.dtype}, {packed_form(sequence), position, item}),
                     items);
}

Results lower_construct(const Call& node) {
  return list_of(node.builder(), node.inputs(), dtype_from(node.integer("dtype", 1)));
}

Results lower_length(const Call& node) { return length_of(node[0]); }
Results lower_insert(const Call& node) { return inserted(node[0], node[1], node[2]); }

Results lower_at(const Call& node) {
  if (!node[1]) invalid("the position is missing");
  return item_at(node[0], node[1]);
}

Results lower_erase(const Call& node) {
  const Items& known = sequence_in(node[0]).items;
  if (std::optional<Values> items = fixed_items(node[0], node[1])) {
    items->erase(items->begin() + place_in(*items, node[1], std::ssize(*items) - 1));
    return list_of(node.builder(), *items, known.type.dtype);
  }
  return from_packed(apply(SequenceEdit{known.type.dtype}, {packed_form(node[0]), node[1]}), known);
}

Value split_in_run(Value x, const SequenceSplit& op, Value sizes) {
  Type item = x.type();
  if (item.shape) {
    const int axis = normalize_axis(op.axis, x.rank());
    (*item.shape)[axis] = sizes ? Shape::free : 1;
    if (op.drops_axis) item.shape->erase(axis);
  }
  return from_packed(apply(op, {x, sizes ? sizes : x.builder().scalar(DType::int64, 1)}), {item});
}

Results lower_split_to_sequence(const Call& node) {
  const Value x = node[0], sizes = node[1];
  const SequenceSplit op{node.integer("axis", 0), !node.flag("keepdims", true) && !sizes};
  const bool listed = sizes && sizes.has_rank() && sizes.rank() == 1;
  const int64_t extent = listed ? sizes.extent(0) : x.extent(op.axis);
  if (extent == Shape::free || (sizes && !listed && !sizes.is_constant())) {
    return split_in_run(x, op, sizes);
  }
  const int64_t size = sizes && !listed ? checked_add(to_integer(sizes.tensor()), 0) : 1;
  if (size < 1) invalid("the size of the parts is {}", size);
  if (divide_up(extent, size) > most_listed) return split_in_run(x, op, sizes);
  if (listed) return list_of(node.builder(), split(x, op.axis, sizes, extent), x.dtype());
  Values items;
  for (int64_t start = 0; start < extent; start += size) {
    items.push_back(op.drops_axis ? pick(x, op.axis, start)
                                  : slice(x, op.axis, start, start + size));
  }
  return list_of(node.builder(), items, x.dtype());
}

Results lower_concat_sequence(const Call& node) {
  const Items& known = sequence_in(node[0]).items;
  const SequenceJoin op{known.none ? Type{known.type.dtype} : known.type, node.integer("axis"),
                        node.flag("new_axis")};
  const std::optional<Values> items = listed_items(node[0]);
  if (!items || items->empty()) return apply(op, {packed_form(node[0])});
  return (op.new_axis ? stack : concat)(*items, op.axis);
}

// Runs the body on the items at each position. An operand that is a tensor goes to every turn.
Results lower_map(const Call& node) {
  Builder& builder = node.builder();
  const auto turn = [&](Value position) {
    Values items = node.inputs();
    for (Value& item : items) {
      if (is_sequence(item)) item = item_at(item, position);
    }
    Values results = node.run("body", items);
    if (results.size() != node.output_count()) {
      invalid("the body gives {} results, expected {}", results.size(), node.output_count());
    }
    return results;
  };
  const Value length = length_of(node[0]);
  // A trial turn finds the types of the items. Its nodes go unused.
  const Values trial = turn(builder.input(length.type()));
  Values variables(1 + trial.size(), builder.integers({}));
  variables[0] = builder.scalar(DType::int64, 0);
  const auto append = [&](const Values& now) {
    Values next{now[0] + 1};
    for (const Value item : turn(now[0])) {
      const bool is_refused = item.op<op::Refused>() != nullptr;
      next.push_back(is_refused ? item
                                : apply(SequenceEdit{item.dtype()},
                                        {now[next.size()], {}, expect_tensor(item)}));
    }
    return next;
  };
  variables = while_loop(
      variables, [&](const Values& now) { return less(now[0], length); }, append);
  SequenceTypes types;
  for (const Value item : trial) types.emplace_back(Items{item.type()});
  return unpack_sequences({variables.begin() + 1, variables.end()}, types);
}

Results lower_optional(const Call& node) {
  if (!node[0]) unsupported("an optional without an element is not supported");
  return node[0];
}

Results lower_has_element(const Call& node) {
  return node.builder().scalar(DType::boolean, node[0] ? 1 : 0);
}

}  // namespace

Items Items::covering(const Items& a, const Items& b) {
  if (a.none || b.none) return a.none ? b : a;
  return {Type::covering(a.type, b.type)};
}

Values pack_sequences(Values values, SequenceTypes& types) {
  const size_t known = types.size();
  types.resize(std::max(known, values.size()));
  for (size_t index = 0; index < values.size(); ++index) {
    if (index < known && types[index].has_value() != is_sequence(values[index]) &&
        values[index].op<op::Refused>() == nullptr) {
      invalid("value {} is a sequence in one place and a tensor in another", index);
    }
    if (!is_sequence(values[index])) {
      expect_tensor(values[index]);
      continue;
    }
    const Items& items = sequence_in(values[index]).items;
    types[index] = types[index] ? Items::covering(*types[index], items) : items;
    values[index] = packed_form(values[index]);
  }
  return values;
}

Values unpack_sequences(Values values, const SequenceTypes& types) {
  for (size_t index = 0; index < std::min(values.size(), types.size()); ++index) {
    if (types[index] && values[index].op<op::Refused>() == nullptr) {
      values[index] = from_packed(values[index], *types[index]);
    }
  }
  return values;
}

Operators sequence_operators() {
  static constexpr Operator table[] = {
      {"ConcatFromSequence", lower_concat_sequence, "", opens_wrapped},
      {"Optional", lower_optional, "type", opens_wrapped},
      {"OptionalGetElement", lower_optional, "", opens_wrapped},
      {"OptionalHasElement", lower_has_element, "", opens_wrapped},
      {"SequenceAt", lower_at, "", opens_wrapped},
      {"SequenceConstruct", lower_construct},
      {"SequenceEmpty", lower_construct},
      {"SequenceErase", lower_erase, "", opens_wrapped},
      {"SequenceInsert", lower_insert, "", opens_wrapped},
      {"SequenceLength", lower_length, "", opens_wrapped},
      {"SequenceMap", lower_map, "", opens_wrapped},
      {"SplitToSequence", lower_split_to_sequence},
  };
  return table;
}

}  // namespace forerun::import::onnx
