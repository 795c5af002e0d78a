// Sequences whose length is known at import, and optionals that hold a tensor or nothing.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

constexpr int64_t most_items = 4096;

Values items_of(Value sequence) {
  const auto* wrapped = sequence.op<Wrapped>();
  if (wrapped == nullptr || wrapped->kind != Wrapped::sequence) invalid("expected a sequence");
  Values items;
  for (size_t index = 0; index < sequence.producer()->inputs.size(); ++index) {
    items.push_back(sequence.operand(index));
  }
  return items;
}

void check_length(int64_t length) {
  if (length > most_items)
    fail(Error::Kind::limit, "a sequence has more than {} items", most_items);
}

Value sequence_of(const Call& node, const Values& items) {
  check_length(std::ssize(items));
  for (const Value item : items) expect_tensor(item).builder();
  return node.builder().add(Wrapped{}, items)[0];
}

// A constant position, which may count from the back, in [0, last].
int64_t place_in(const Values& items, Value position, int64_t last) {
  const int64_t given = position ? to_integer(position.tensor()) : last;
  const int64_t place = given < 0 ? given + std::ssize(items) : given;
  if (place < 0 || place > last)
    invalid("a sequence of {} has no position {}", items.size(), given);
  return place;
}

Results lower_construct(const Call& node) { return sequence_of(node, node.inputs()); }

Results lower_length(const Call& node) {
  return node.builder().scalar(DType::int64, static_cast<double>(items_of(node[0]).size()));
}

Results lower_at(const Call& node) {
  const Values items = items_of(node[0]);
  return items[place_in(items, node[1], std::ssize(items) - 1)];
}

Results lower_insert(const Call& node) {
  Values items = items_of(node[0]);
  items.insert(items.begin() + place_in(items, node[2], std::ssize(items)), node[1]);
  return sequence_of(node, items);
}

Results lower_erase(const Call& node) {
  Values items = items_of(node[0]);
  items.erase(items.begin() + place_in(items, node[1], std::ssize(items) - 1));
  return sequence_of(node, items);
}

Results lower_split(const Call& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 0);
  const bool listed = node[1] && node[1].rank() == 1;
  const int64_t extent = listed ? node[1].extent(0) : x.extent(axis);
  if (extent == Shape::free) unsupported("a sequence whose length is not fixed is not supported");
  const int64_t size = node[1] && !listed ? checked_add(to_integer(node[1].tensor()), 0) : 1;
  if (size < 1) invalid("the size of the parts is {}", size);
  check_length(divide_up(extent, size));
  if (listed) return sequence_of(node, split(x, axis, node[1], extent));
  const bool drops_axis = !node[1] && !node.flag("keepdims", true);
  Values items;
  for (int64_t start = 0; start < extent; start += size) {
    items.push_back(drops_axis ? pick(x, axis, start) : slice(x, axis, start, start + size));
  }
  return sequence_of(node, items);
}

Results lower_concat(const Call& node) {
  return (node.flag("new_axis") ? stack : concat)(items_of(node[0]), node.integer("axis"));
}

Results lower_has_element(const Call& node) {
  return node.builder().scalar(DType::boolean, node[0] ? 1 : 0);
}

constexpr Operator table[] = {
    {"ConcatFromSequence", lower_concat, "", opens_wrapped},
    {"OptionalGetElement", [](const Call& node) { return lower_as("Identity", node); }},
    {"OptionalHasElement", lower_has_element},
    {"SequenceAt", lower_at, "", opens_wrapped},
    {"SequenceConstruct", lower_construct},
    {"SequenceEmpty", lower_construct, "dtype"},
    {"SequenceErase", lower_erase, "", opens_wrapped},
    {"SequenceInsert", lower_insert, "", opens_wrapped},
    {"SequenceLength", lower_length, "", opens_wrapped},
    {"SplitToSequence", lower_split, "keepdims"},
};

}  // namespace

Operators sequence_operators() { return table; }

}  // namespace forerun::import::onnx
