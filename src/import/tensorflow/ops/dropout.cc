// Dropout that stays in a graph, and that is switched off by what the graph is fed.
//
// With u uniform in [0, 1), floor(keep + u) is 1 where keep is 1, and u >= rate holds where rate is
// 0. So the noise is drawn in a branch that is taken only while dropout is on.
#include <algorithm>

#include "graph/control_flow.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

// `mask` makes the mask of the noise.
Value switchable(const UniformNoise& noise, Value setting, double off,
                 FunctionRef<Value(Value)> mask) {
  const auto without = [&] {
    const Value zero = setting.builder().scalar(setting.dtype(), 0);
    return Values{broadcast(mask(zero), noise.shape)};
  };
  const auto with = [&] {
    return Values{mask(lower_operator(noise.node->op, noise.node->attributes(), {noise.shape})[0])};
  };
  return if_else(all_hold(equal(setting, off)), without, with)[0];
}

}  // namespace

void follow_noise(const NodeDef& node, const Items& inputs, Item& result) {
  if (node.op == "RandomUniform") result.noise = UniformNoise{&node, inputs[0].value};
  const auto found = std::ranges::find_if(inputs, [](const Item& item) { return !!item.noise; });
  if (found == inputs.end()) return;
  UniformNoise noise = *found->noise;

  if (noise.addend) {
    if (node.op != "Floor") return;
    result.value = switchable(noise, noise.addend, 1,
                              [&](Value u) { return map(Function::floor, u + noise.addend); });
    return;
  }
  const Value other = inputs.size() == 2 ? inputs[found == inputs.begin() ? 1 : 0].value : Value();
  if (!other) return;
  // A number of a higher rank would change the noise's shape.
  const auto is = [&](double number) { return other.number() == number && other.rank() == 0; };
  if (node.op == "GreaterEqual" && found == inputs.begin()) {
    result.value = switchable(noise, other, 0, [&](Value u) { return greater_equal(u, other); });
  } else if (node.op == "Add" || node.op == "AddV2") {
    if (!is(0)) noise.addend = other;
    result.noise = noise;
  } else if (node.op == "Mul" && is(1)) {
    result.noise = noise;
  }
}

}  // namespace forerun::import::tensorflow
