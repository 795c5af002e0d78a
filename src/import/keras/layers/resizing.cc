#include "import/keras/layers/resizing.h"

#include <algorithm>

#include "graph/control_flow.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

// The extent that one axis of x would need for the aspect ratio of `size`.
int64_t proportional_extent(const Shape& shape, const Ints& size, int axis) {
  return checked_multiply(shape[3 - axis], size[axis - 1]) / size[2 - axis];
}

Value crop_centre(Value x, int axis, int64_t extent) {
  const int64_t start = (x.extent(axis) - extent) / 2;
  return slice(x, axis, start, start + extent);
}

Value crop_to_aspect_ratio(Value x, const Ints& size) {
  const Shape shape = x.shape();
  for (const int axis : {1, 2}) {
    const int64_t wanted = std::max<int64_t>(proportional_extent(shape, size, axis), 1);
    x = crop_centre(x, axis, std::min(wanted, shape[axis]));
  }
  return x;
}

Value pad_to_aspect_ratio(Value x, const Ints& size, double fill) {
  Ints amounts(4);
  for (const int axis : {1, 2}) {
    const int64_t missing = proportional_extent(x.shape(), size, axis) - x.extent(axis);
    amounts[axis] = std::max<int64_t>(missing, 0) / 2;
  }
  return pad(x, amounts, amounts, op::Pad::constant, x.builder().scalar(x.dtype(), fill));
}

// Calls `fit`, which brings channels-last pictures to `size`, once their own size is known.
Value fit_pictures(const Call& call, const Ints& size, const std::function<Value(Value)>& fit) {
  call.config.ignore("bounding_box_format");
  const Value x = call.channels_last(call.x());
  if (x.rank() != 4) unsupported("the input is {}, expected a batch of pictures", x.type());
  if (x.extent(1) != Shape::free && x.extent(2) != Shape::free)
    return call.channels_restored(fit(x));
  const Type result{x.dtype(), Shape{x.extent(0), size[0], size[1], x.extent(3)}};
  const auto expand = [fit](const Values& in) { return Values{fit(in[0])}; };
  return call.channels_restored(defer({x}, {}, {result}, expand, op::Deferred::shapes)[0]);
}

Ints target_size(const Config& config) {
  return {config.at("height").count(), config.at("width").count()};
}

Results resizing(Call& call) {
  if (call.layer.class_name == "RandomCrop") call.refuse_training();
  return resize_images(call, target_size(call.config));
}

// A picture that is too small is enlarged.
Results center_crop(Call& call) {
  const Ints size = target_size(call.config);
  return fit_pictures(call, size, [size](Value x) {
    if (x.extent(1) < size[0] || x.extent(2) < size[1]) {
      return resize_floats(crop_to_aspect_ratio(x, size), x.builder().integers(size));
    }
    return crop_centre(crop_centre(x, 1, size[0]), 2, size[1]);
  });
}

// At inference the RandomCrop of Keras 3 hands on its input, whatever its size.
Results random_crop(Call& call) {
  call.refuse_training();
  const Ints size = target_size(call.config);
  return fit_pictures(call, size, [size](Value x) {
    if (x.extent(1) != size[0] || x.extent(2) != size[1]) {
      unsupported("Keras 3 crops only in training, so pictures must be {} already, and they are {}",
                  list_text(size), x.type());
    }
    return x;
  });
}

}  // namespace

Value resize_floats(Value x, Value size, std::string_view method, bool antialias) {
  return cast(resize(cast(x, DType::float32), size, method, antialias), x.dtype());
}

Value resize(Value x, Value size, std::string_view method, bool antialias) {
  const auto lower = [&](std::string_view type) {
    return tensorflow::lower_operator(type, {{"half_pixel_centers", 1}}, {x, size})[0];
  };
  if (method == "nearest") return lower("ResizeNearestNeighbor");
  if (method == "area") return lower("ResizeArea");
  if (method == "bilinear" && !antialias) return lower("ResizeBilinear");
  if (method == "bicubic" && !antialias) return lower("ResizeBicubic");
  const std::string kernel(method == "bilinear"  ? "triangle"
                           : method == "bicubic" ? "keyscubic"
                                                 : method);
  const Value scale = as_float(size) / as_float(extents_of(x, 1, 3));
  return tensorflow::lower_operator("ScaleAndTranslate",
                                    {{"kernel_type", kernel}, {"antialias", int64_t{antialias}}},
                                    {x, size, scale, full_like(scale, 0)})[0];
}

Value resize_images(const Call& call, const Ints& size) {
  const Config& config = call.config;
  const std::string method(config["interpolation"].text("bilinear"));
  const bool antialias = config["antialias"].flag();
  const bool crops = config["crop_to_aspect_ratio"].flag();
  const bool pads = config["pad_to_aspect_ratio"].flag();
  if (config["fill_mode"].text("constant") != "constant" && pads) config["fill_mode"].refuse();
  const double fill = config["fill_value"].number(0);
  return fit_pictures(call, size, [=](Value x) {
    if (crops) x = crop_to_aspect_ratio(x, size);
    if (pads) x = pad_to_aspect_ratio(x, size, fill);
    const bool unchanged = method == "bilinear" && x.extent(1) == size[0] && x.extent(2) == size[1];
    return unchanged ? x : resize_floats(x, x.builder().integers(size), method, antialias);
  });
}

LayerKinds resizing_layers() {
  static constexpr LayerKind kinds[] = {
      {"CenterCrop", center_crop, 4},
      {"RandomCrop", random_crop, 4},
      {"Resizing", resizing, 4},
  };
  return kinds;
}

}  // namespace forerun::import::keras
