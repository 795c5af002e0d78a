// The layers that are random in training, and else do nothing.
#include "import/keras/layers/noise.h"

#include <cmath>

#include "import/common/ops/random.h"

namespace forerun::import::keras {
namespace {

// Which elements stay. A null extent of `noise_shape` is that of x.
Value kept_elements(Value x, double rate, const Config& noise_shape) {
  if (!(rate >= 0 && rate < 1)) invalid("the rate is {}, expected at least 0 and below 1", rate);
  Values extents;
  for (const Config& extent : noise_shape.items()) {
    const int64_t axis = std::ssize(extents) - std::ssize(noise_shape.items());
    extents.push_back(extent ? x.builder().integers({extent.count()}) : extent_of(x, axis));
  }
  const Value shape = extents.empty() ? shape_of(x) : concat(extents, 0);
  return greater_equal(draw(Noise::uniform, shape, DType::float32), rate);
}

// `noisy` is given the layer's `key`, which says how much noise there is.
Results in_training(const Call& call, std::string_view key,
                    FunctionRef<Value(Value x, double amount)> noisy) {
  const double amount = call.training ? call.config.at(key).number() : 0;
  return {amount > 0 ? noisy(call.x(), amount) : call.input().value, call.mask()};
}

Results dropout(Call& call) {
  return in_training(call, "rate", [&](Value x, double rate) {
    return drop_out(x, rate, call.config["noise_shape"]);
  });
}

// Drops whole channels.
template <int SpatialAxes>
Results spatial_dropout(Call& call) {
  return in_training(call, "rate", [&](Value x, double rate) {
    std::vector<Config> shape(SpatialAxes + 2, Config(Config::whole, 1));
    shape[0] = shape[call.channels_first() ? 1 : SpatialAxes + 1] = {};
    return drop_out(x, rate, Config::of_list(std::move(shape)));
  });
}

// Drops to the value at which SELU saturates, and restores the mean and the variance.
Results alpha_dropout(Call& call) {
  return in_training(call, "rate", [&](Value x, double rate) {
    constexpr double floor = -1.7580993408473766;
    const double scale = 1 / std::sqrt((1 - rate) * (1 + rate * floor * floor));
    return (select(kept_elements(x, rate, call.config["noise_shape"]), x, floor) - floor * rate) *
           scale;
  });
}

Value normal_like(Value x) { return draw(Noise::normal, shape_of(x), x.dtype()); }

Results gaussian_dropout(Call& call) {
  return in_training(call, "rate", [](Value x, double rate) {
    return x * (normal_like(x) * std::sqrt(rate / (1 - rate)) + 1);
  });
}

Results gaussian_noise(Call& call) {
  return in_training(call, "stddev",
                     [](Value x, double deviation) { return x + normal_like(x) * deviation; });
}

// ConvNeXt's, which drops whole samples.
Results stochastic_depth(Call& call) {
  return in_training(call, "drop_path_rate", [](Value x, double rate) {
    std::vector<Config> shape(std::max(x.rank(), 1), Config(Config::whole, 1));
    shape[0] = {};
    return drop_out(x, rate, Config::of_list(std::move(shape)));
  });
}

// Augmentation converts its images.
Results augmentation(Call& call) {
  call.refuse_training();
  return call.x();
}

constexpr LayerKind noisy(std::string_view name, Results (*lower)(Call&),
                          std::string_view key = {}) {
  return {name, lower, 0, weights_of<0>, key, "rate stddev drop_path_rate noise_shape data_format"};
}

constexpr LayerKind augmenting(std::string_view name) {
  return {.name = name, .lower = augmentation, .ignored = "*"};
}

}  // namespace

Value drop_out(Value x, double rate, const Config& noise_shape) {
  return select(kept_elements(x, rate, noise_shape), x / (1 - rate), 0);
}

LayerKinds noise_layers() {
  static constexpr LayerKind kinds[] = {
      noisy("AlphaDropout", alpha_dropout),
      noisy("Dropout", dropout),
      noisy("GaussianDropout", gaussian_dropout),
      noisy("GaussianNoise", gaussian_noise),
      noisy("SpatialDropout1D", spatial_dropout<1>),
      noisy("SpatialDropout2D", spatial_dropout<2>),
      noisy("SpatialDropout3D", spatial_dropout<3>),
      noisy("StochasticDepth", stochastic_depth, "drop_path_rate"),

      augmenting("AugMix"),
      augmenting("CutMix"),
      augmenting("Equalization"),
      augmenting("MixUp"),
      augmenting("RandAugment"),
      augmenting("RandomBrightness"),
      augmenting("RandomColorDegeneration"),
      augmenting("RandomColorJitter"),
      augmenting("RandomContrast"),
      augmenting("RandomElasticTransform"),
      augmenting("RandomErasing"),
      augmenting("RandomFlip"),
      augmenting("RandomGaussianBlur"),
      augmenting("RandomGrayscale"),
      augmenting("RandomHeight"),
      augmenting("RandomHue"),
      augmenting("RandomInvert"),
      augmenting("RandomPerspective"),
      augmenting("RandomPosterization"),
      augmenting("RandomRotation"),
      augmenting("RandomSaturation"),
      augmenting("RandomSharpness"),
      augmenting("RandomShear"),
      augmenting("RandomTranslation"),
      augmenting("RandomWidth"),
      augmenting("RandomZoom"),
      augmenting("Solarization"),
  };
  return kinds;
}

}  // namespace forerun::import::keras
