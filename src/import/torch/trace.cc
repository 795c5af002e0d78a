#include "import/torch/trace.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/control_flow.h"
#include "import/torch/tensors.h"

namespace forerun::import::torch {

Trace::Trace(const Source& source)
    : translator(source),
      guards(translator.builder()),
      first_failure_(heap.list({Item::of_integer(0)}).as_compound()) {}

Item Trace::settle(const Item& number) {
  const Item plain = number.is(Item::tensor) ? Item::of_number(read(*this, number)) : number;
  return plain.is(Item::symbol) ? Item::of_number(guards.settle(plain.value())) : plain;
}

Item Trace::fix(const Item& number) {
  const Item settled = settle(number);
  if (settled.is(Item::symbol)) unsupported("a number that must be fixed depends on the data");
  return settled;
}

Ints Trace::fix(Value integers) {
  const Value settled = guards.settle(integers);
  if (!settled.is_constant()) unsupported("a size that must be fixed depends on the data");
  heap.spend(settled.shape().count());
  return settled.integers();
}

Item Trace::unknown(const Values& causes, View* shares, bool may_be_none) {
  const std::shared_ptr<const Layer> layer = builder().layer();
  if (!layer) builder().set_layer(std::make_shared<const Layer>(Layer{"", "control flow"}));
  const OnExit leave([&] { builder().set_layer(layer); });
  return Item::of_unknown(builder().add(op::Refused{}, causes)[0], shares, may_be_none);
}

Item Trace::refusal(const Error& cause) {
  return Item::of_unknown(builder().add(op::Refused{.cause = cause}, {})[0]);
}

void Trace::require(Value holds, const Raised& raised) {
  const std::string message = raised.what();
  Item& failure = heap.change(first_failure_).items[0];
  if (holds.number() == 1.0 || failure.is(Item::unknown)) return;
  const size_t index = std::ranges::find(messages_, message) - messages_.begin();
  if (index == messages_.size()) messages_.push_back(message);
  const Value before = failure.as_value(builder(), DType::int64);
  const auto place = static_cast<double>(index + 1);
  failure = Item::of_value(select(holds | not_equal(before, 0), before, place));
}

Value Trace::after_requirements(Value value) {
  const Item failure = first_failure_.items[0];
  if (!failure.is(Item::symbol) || Translator::is_refused(value)) return value;
  for (size_t index = 0; index < messages_.size(); ++index) {
    value =
        check(value, not_equal(failure.value(), static_cast<double>(index + 1)), messages_[index]);
  }
  return value;
}

}  // namespace forerun::import::torch
