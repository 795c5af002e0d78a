// Masking, the layers that do nothing at inference, and those of keras.applications.
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

Results identity(Call& call) { return {call.input().value, call.mask()}; }

Results masking(Call& call) {
  const double padding = call.config["mask_value"].number(0);
  const Value mask = reduce(Reduction::max, not_equal(call.x(), padding), {-1});
  return {padding == 0 ? call.x() : select(unsqueeze(mask, {-1}), call.x(), 0), mask};
}

// The kernel is stored normalised already.
Results spectral_normalization(Call& call) {
  call.refuse_training();
  return call.inner(0).lower();
}

WeightCount power_iteration_vector(const Config& /*config*/) { return {0, 1}; }

// The next two belong to keras.applications.

Results layer_scale(Call& call) {
  return call.x() * call.weight("gamma", Shape{call.config.at("projection_dim").count()});
}

Results scaled_sum(Call& call) {
  if (call.inputs().size() != 2) invalid("it has {} inputs, expected 2", call.inputs().size());
  return call.x() + call.computed(call.inputs()[1].value) * call.config.at("scale").number();
}

}  // namespace

LayerKinds core_layers() {
  static constexpr LayerKind kinds[] = {
      {"ActivityRegularization", identity, 0, weights_of<0>, "", "l1 l2"},
      {"Identity", identity},
      {"Masking", masking},
      {"SpectralNormalization", spectral_normalization, 0, power_iteration_vector, "layer",
       "power_iterations"},

      {"CustomScaleLayer", scaled_sum, 0, weights_of<0>, "scale"},
      {"LayerScale", layer_scale, 0, weights_of<1>, "projection_dim", "init_values"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
