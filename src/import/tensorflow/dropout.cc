// Dropout that stays in a graph, and is switched off by what the graph is fed.
//
// Forerun draws no random numbers. But with u uniform in [0, 1), floor(keep + u) is 1 where keep is
// 1, and u >= rate holds where rate is 0, whatever u is. Any other use of u is refused. Within a
// branch or a loop that happens only when it runs, since inference never takes training's branches.
#include <algorithm>

#include "graph/ops/control.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

bool may_never_run(const Builder& builder) { return builder.nesting > 0; }

[[noreturn]] void refuse_to_draw() {
  unsupported("random numbers are supported only in dropout that is switched off");
}

// (shape, ...)
Items draw(Session& session, const NodeDef& node, const Items& inputs) {
  const Item& shape = input(inputs, 0);
  return session.guarded(node, {shape}, [&] {
    if (!may_never_run(session.builder())) refuse_to_draw();
    const Attributes attributes = node.attributes();
    const Type scalar{Call{attributes, {}}.dtype("dtype", DType::float32), Shape()};
    const auto fail = [](std::span<const Tensor>) -> std::vector<Tensor> { refuse_to_draw(); };
    const Value extents = session.tensor(shape);
    return Items{{broadcast(apply(op::Custom{{scalar}, fail}, {extents}), extents)}};
  });
}

Items draw_uniform(Session& session, const NodeDef& node, const Items& inputs) {
  Items noise = draw(session, node, inputs);
  if (!Translator::is_refused(inputs[0].value)) noise[0].noise_shape = inputs[0].value;
  return noise;
}

// Gives `setting` back, once all of it is known to be `off`.
Value require_off(Value setting, float off) {
  const auto check = [off](std::span<const Tensor> in) {
    for (const float value : to_floats(in[0].contiguous())) {
      if (value != off) unsupported("dropout must be switched off: feed {}, not {}", off, value);
    }
    return std::vector{in[0].clone()};
  };
  if (!setting.is_constant() || (may_never_run(setting.builder()) && setting.number() != off)) {
    return apply(op::Custom{{setting.type()}, check}, {setting});
  }
  check(std::vector{setting.tensor()});
  return setting;
}

constexpr ItemOperator operators[] = {
    {"RandomStandardNormal", draw},
    {"RandomUniform", draw_uniform},
    {"StatelessRandomUniform", draw_uniform},
    {"StatelessRandomUniformV2", draw_uniform},
    {"TruncatedNormal", draw},
};

}  // namespace

ItemOperators noise_operators() { return operators; }

std::optional<Item> lower_on_noise(Session& session, const NodeDef& node, const Items& inputs) {
  const auto found = std::find_if(inputs.begin(), inputs.end(),
                                  [](const Item& item) { return !!item.noise_shape; });
  if (found == inputs.end()) return {};
  Item noise = *found;
  const auto mask = [&](Value setting, FunctionRef<Value()> ones) {
    return session.guarded(node, {{setting}},
                           [&] { return Items{{broadcast(ones(), noise.noise_shape)}}; })[0];
  };
  if (noise.noise_addend) {
    if (node.op != "Floor") return {};
    return mask(noise.noise_addend, [&] { return require_off(noise.noise_addend, 1); });
  }

  const Value other = inputs.size() == 2 ? inputs[found == inputs.begin() ? 1 : 0].value : Value();
  if (!other) return {};
  if (node.op == "GreaterEqual" && found == inputs.begin()) {
    return mask(other, [&] { return equal(require_off(other, 0), 0); });
  }
  // A number of a higher rank would change the noise's shape.
  const auto is = [&](double number) { return other.number() == number && other.rank() == 0; };
  if (node.op == "Mul" && is(1)) return noise;
  if (node.op != "Add" && node.op != "AddV2") return {};
  if (!is(0)) noise.noise_addend = other;
  return noise;
}

}  // namespace forerun::import::tensorflow
