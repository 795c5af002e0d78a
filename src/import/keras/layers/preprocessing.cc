// Layers that turn raw numbers into features.
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

Results rescaling(Call& call) {
  const Value scaled = call.x() * call.value(call.config.at("scale"), call.float_type());
  const Config& offset = call.config["offset"];
  const bool shifts = offset.is(Config::list) || offset.number(0) != 0;
  return {shifts ? scaled + call.value(offset, call.float_type()) : scaled, call.mask()};
}

// Stretches each channel of each picture over the whole range, unless it is flat.
Results auto_contrast(Call& call) {
  const Config& range = call.config.at("value_range");
  const double bottom = range.item(0).number(), top = range.item(1).number();
  call.config.ignore("data_format");  // Keras reduces these axes in either.
  const Value x = call.x();
  const Value low = reduce(Reduction::min, x, {1, 2}, true);
  const Value spread = reduce(Reduction::max, x, {1, 2}, true) - low;
  return select(equal(spread, 0), x, (x - low) * ((top - bottom) / spread) + bottom);
}

}  // namespace

LayerKinds preprocessing_layers() {
  static constexpr LayerKind kinds[] = {
      {"AutoContrast", auto_contrast, 4, weights_of<0>, "", "bounding_box_format"},
      {"Rescaling", rescaling, 0, weights_of<0>, "scale"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
