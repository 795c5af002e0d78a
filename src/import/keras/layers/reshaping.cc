// Layers that only arrange elements.
#include <algorithm>

#include "graph/ops/spatial.h"
#include "import/keras/layers/operations.h"
#include "import/keras/layers/resizing.h"

namespace forerun::import::keras {
namespace {

// x with another shape for each sample. A -1 is worked out here if the batch alone is free.
Value reshape_samples(Value x, Ints shape) {
  const int64_t count = x.has_rank() && x.rank() > 0 ? x.shape().count(1, x.rank()) : Shape::free;
  int64_t known = 1;
  for (const int64_t extent : shape) known = checked_multiply(known, extent == -1 ? 1 : extent);
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (known < 1 ||
      (count != Shape::free && (open == shape.end() ? count - known : count % known) != 0)) {
    invalid("the samples of {} do not fit the shape {}", x.type(), list_text(shape));
  }
  if (count != Shape::free && open != shape.end()) *open = count / known;
  shape.insert(shape.begin(), 0);
  return reshape(x, shape);
}

Results reshape_layer(Call& call) {
  const Shape target = call.config.at("target_shape").shape();
  return reshape_samples(call.input().value, Ints(target.begin(), target.end()));
}

Results flatten(Call& call) {
  const Value x = call.input().value;
  call.config.ignore("data_format");  // A vector has no channels.
  return reshape_samples(x.has_rank() && x.rank() < 2 ? x : call.channels_last(x), {-1});
}

Results permute(Call& call) {
  Ints order = call.config.at("dims").integers();
  order.insert(order.begin(), 0);
  return transpose(call.input().value, order);
}

Results repeat_vector(Call& call) {
  return broadcast(unsqueeze(call.input().value, {1}),
                   call.builder().integers({1, call.config.at("n").count(), 1}));
}

// Pads, or with a `sign` of -1 crops, by one amount for all sides, for each axis or for each side.
Value border(const Call& call, const Config& given, int64_t sign) {
  const int axes = call.spatial_rank();
  const Ints amounts = given.integers();
  const auto count = std::ssize(amounts);
  if ((count != 1 && count != axes && count != 2 * int64_t{axes}) ||
      *std::min_element(amounts.begin(), amounts.end()) < 0) {
    given.expected(fmt::format("amounts for {} axes", axes));
  }
  Ints sides[2] = {Ints(axes + 2), Ints(axes + 2)};
  for (int side = 0; side < 2 * axes; ++side) {
    sides[side % 2][1 + side / 2] = sign * amounts[side * count / (2 * int64_t{axes})];
  }
  return call.channels_restored(pad(call.channels_last(call.input().value), sides[0], sides[1]));
}

Results zero_padding(Call& call) { return border(call, call.config.at("padding"), 1); }

Results cropping(Call& call) { return border(call, call.config.at("cropping"), -1); }

Results upsampling(Call& call) {
  const Value x = call.channels_last(call.x());
  const Value factors = call.builder().integers(call.config.at("size").counts(call.spatial_rank()));
  const std::string_view method = call.config["interpolation"].text("nearest");
  if (method != "nearest" && !call.config["legacy_sampling"].flag()) {
    return call.channels_restored(resize_floats(x, extents_of(x, 1, -1) * factors, method));
  }
  if (method == "nearest" && x.dtype() == DType::float64) {  // Which Resize does not take.
    Value y = x;
    for (int axis = 1; const int64_t factor : factors.integers())
      y = repeat_each(y, axis++, call.builder().integers({factor}));
    return call.channels_restored(y);
  }
  const op::Resize sampling = method == "nearest"
                                  ? op::Resize{op::Resize::nearest, op::Resize::pixel_center}
                                  : op::Resize{op::Resize::linear, op::Resize::asymmetric};
  return call.channels_restored(apply(sampling, {x, {}, as_float(factors)}));
}

}  // namespace

LayerKinds reshaping_layers() {
  static constexpr LayerKind kinds[] = {
      {"Cropping1D", cropping, 3},
      {"Cropping2D", cropping, 4},
      {"Cropping3D", cropping, 5},
      {"Flatten", flatten},
      {"Permute", permute},
      {"RepeatVector", repeat_vector, 2},
      {"Reshape", reshape_layer},
      {"UpSampling1D", upsampling, 3},
      {"UpSampling2D", upsampling, 4},
      {"UpSampling3D", upsampling, 5},
      {"ZeroPadding1D", zero_padding, 3},
      {"ZeroPadding2D", zero_padding, 4},
      {"ZeroPadding3D", zero_padding, 5},
  };
  return kinds;
}

}  // namespace forerun::import::keras
