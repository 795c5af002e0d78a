// Random numbers, and dropout that stays in a graph and is switched off by what the graph is fed.
//
// With u uniform in [0, 1), floor(keep + u) is 1 where keep is 1, and u >= rate holds where rate is
// 0, so dropout that is off draws nothing. Any other use of a kind of noise that Forerun lacks is
// refused. Within a branch or a loop that happens only when it runs, since inference never takes
// training's branches.
#include <algorithm>

#include "graph/ops/control.h"
#include "import/common/ops/random.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

bool may_never_run(const Builder& builder) { return builder.nesting > 0; }

[[noreturn]] void refuse_to_draw() {
  unsupported("random numbers of this kind are supported only in dropout that is switched off");
}

DType dtype_of_noise(const NodeDef& node) {
  const Attributes attributes = node.attributes();
  return Call{attributes, {}}.dtype("dtype", DType::float32);
}

// (shape)
template <Noise noise>
Items drawn(Session& session, const NodeDef& node, const Items& inputs) {
  const Item& shape = input(inputs, 0);
  return session.guarded(node, {shape}, [&] {
    const DType dtype = dtype_of_noise(node);
    return Items{{cast(draw(noise, session.tensor(shape), dtype), dtype)}};
  });
}

// (shape, ...)
Items lacking(Session& session, const NodeDef& node, const Items& inputs) {
  const Item& shape = input(inputs, 0);
  return session.guarded(node, {shape}, [&] {
    if (!may_never_run(session.builder())) refuse_to_draw();
    const Type scalar{dtype_of_noise(node), Shape()};
    const auto fail = [](std::span<const Tensor>) -> std::vector<Tensor> { refuse_to_draw(); };
    const Value extents = session.tensor(shape);
    return Items{{broadcast(apply(op::Custom{{scalar}, fail}, {extents}), extents)}};
  });
}

template <ItemOperator::Lowering lower>
Items as_uniform(Session& session, const NodeDef& node, const Items& inputs) {
  Items noise = lower(session, node, inputs);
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
  return setting.is_constant() ? setting : apply(op::Custom{{setting.type()}, check}, {setting});
}

// Whether the file itself asks for noise.
bool is_fixed_on(Value setting, double off) {
  return setting.is_constant() && setting.number() != off;
}

constexpr ItemOperator operators[] = {
    {"RandomStandardNormal", drawn<Noise::normal>},
    {"RandomUniform", as_uniform<drawn<Noise::uniform>>},
    {"StatelessRandomUniform", as_uniform<lacking>},
    {"StatelessRandomUniformV2", as_uniform<lacking>},
    {"TruncatedNormal", lacking},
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
    if (node.op != "Floor" || is_fixed_on(noise.noise_addend, 1)) return {};
    return mask(noise.noise_addend, [&] { return require_off(noise.noise_addend, 1); });
  }

  const Value other = inputs.size() == 2 ? inputs[found == inputs.begin() ? 1 : 0].value : Value();
  if (!other) return {};
  if (node.op == "GreaterEqual" && found == inputs.begin() && !is_fixed_on(other, 0)) {
    return mask(other, [&] { return equal(require_off(other, 0), 0); });
  }
  // A number of a higher rank would change the noise's shape.
  const auto is = [&](double number) { return other.number() == number && other.rank() == 0; };
  if (node.op == "Mul" && is(1)) return noise;
  if (node.op != "Add" && node.op != "AddV2") return {};
  if (is(0)) return noise;
  noise.noise_addend = other;
  noise.value =
      session.guarded(node, inputs, [&] { return Items{{noise.value + other}}; })[0].value;
  return noise;
}

}  // namespace forerun::import::tensorflow
