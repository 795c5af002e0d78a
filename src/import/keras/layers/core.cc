// Dense layers, embeddings, masking, and the layers that do nothing at inference.
#include "import/common/ops/einsum.h"
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

Results identity(Call& call) { return {call.input().value, call.mask()}; }

// Augmentation converts its images, and changes them only in training.
Results augmentation(Call& call) { return call.x(); }

Results dense(Call& call) {
  const int64_t units = call.config.at("units").count();
  const Value kernel = call.weight("kernel", Shape{call.x().extent(-1), units});
  return {call.activate(matmul(call.x(), kernel, call.bias({units}))), call.mask()};
}

Results einsum_dense(Call& call) {
  Value y = einsum(call.config.at("equation").text(), {call.x(), call.weight("kernel")});
  if (call.config["bias_axes"]) y = y + call.weight("bias");
  return call.activate(y);
}

WeightCount einsum_weights(const Config& config) { return {config["bias_axes"] ? 2 : 1}; }

Results highway(Call& call) {
  const Value x = call.x();
  const int64_t width = x.extent(-1);
  const Value kernel = call.weight("kernel", Shape{width, width});
  const Value carry_kernel = call.weight("carry kernel", Shape{width, width});
  const Value transformed = call.activate(matmul(x, kernel, call.bias({width})));
  return x + sigmoid(matmul(x, carry_kernel, call.bias({width}))) * (transformed - x);
}

WeightCount highway_weights(const Config& config) { return {2 * with_bias<1>(config).trained}; }

Results maxout_dense(Call& call) {
  const int64_t pieces = call.config.at("nb_feature").count();
  const int64_t units = call.config.at("units").count();
  Value y = matmul(call.x(), call.weight("kernel", Shape{pieces, call.x().extent(-1), units}));
  if (const Value bias = call.bias({pieces, units})) y = y + unsqueeze(bias, {1});
  return reduce(Reduction::max, y, {0});
}

Results embedding(Call& call) {
  const Config& config = call.config;
  const Value given = call.input().value;
  const Value table = call.weight(
      "embeddings", Shape{config.at("input_dim").count(), config.at("output_dim").count()});
  const Value indices = given.dtype() == DType::int64 ? given : cast(given, DType::int32);
  return {apply(op::Gather{.allow_negative = false}, {table, indices}),
          config["mask_zero"].flag() ? not_equal(given, 0) : Value()};
}

Results masking(Call& call) {
  const double padding = call.config["mask_value"].number(0);
  const Value mask = reduce(Reduction::max, not_equal(call.x(), padding), {-1});
  return {padding == 0 ? call.x() : select(unsqueeze(mask, {-1}), call.x(), 0), mask};
}

// The kernel is stored normalised already.
Results spectral_normalization(Call& call) { return call.inner(0).lower(); }

WeightCount power_iteration_vector(const Config& /*config*/) { return {0, 1}; }

// The next two belong to keras.applications.

Results layer_scale(Call& call) {
  return call.x() * call.weight("gamma", Shape{call.config.at("projection_dim").count()});
}

Results scaled_sum(Call& call) {
  if (call.inputs().size() != 2) invalid("it has {} inputs, expected 2", call.inputs().size());
  return call.x() + as_float(call.inputs()[1].value) * call.config.at("scale").number();
}

}  // namespace

LayerKinds core_layers() {
  static constexpr LayerKind kinds[] = {
      {"Dense", dense, 0, with_bias<1>},
      {"EinsumDense", einsum_dense, 0, einsum_weights, "equation"},
      {"Embedding", embedding, 0, weights_of<1>},
      {"Highway", highway, 2, highway_weights, "init"},
      {"Masking", masking},
      {"MaxoutDense", maxout_dense, 2, with_bias<1>, "nb_feature"},
      {"SpectralNormalization", spectral_normalization, 0, power_iteration_vector, "layer"},

      {"CustomScaleLayer", scaled_sum, 0, weights_of<0>, "scale"},
      {"LayerScale", layer_scale, 0, weights_of<1>, "projection_dim"},
      {"StochasticDepth", identity, 0, weights_of<0>, "drop_path_rate"},

      {"ActivityRegularization", identity},
      {"AlphaDropout", identity},
      {"Dropout", identity},
      {"GaussianDropout", identity},
      {"GaussianNoise", identity},
      {"Identity", identity},
      {"SpatialDropout1D", identity},
      {"SpatialDropout2D", identity},
      {"SpatialDropout3D", identity},

      {"AugMix", augmentation},
      {"CutMix", augmentation},
      {"Equalization", augmentation},
      {"MixUp", augmentation},
      {"RandAugment", augmentation},
      {"RandomBrightness", augmentation},
      {"RandomColorDegeneration", augmentation},
      {"RandomColorJitter", augmentation},
      {"RandomContrast", augmentation},
      {"RandomElasticTransform", augmentation},
      {"RandomErasing", augmentation},
      {"RandomFlip", augmentation},
      {"RandomGaussianBlur", augmentation},
      {"RandomGrayscale", augmentation},
      {"RandomHeight", augmentation},
      {"RandomHue", augmentation},
      {"RandomInvert", augmentation},
      {"RandomPerspective", augmentation},
      {"RandomPosterization", augmentation},
      {"RandomRotation", augmentation},
      {"RandomSaturation", augmentation},
      {"RandomSharpness", augmentation},
      {"RandomShear", augmentation},
      {"RandomTranslation", augmentation},
      {"RandomWidth", augmentation},
      {"RandomZoom", augmentation},
      {"Solarization", augmentation},
  };
  return kinds;
}

}  // namespace forerun::import::keras
