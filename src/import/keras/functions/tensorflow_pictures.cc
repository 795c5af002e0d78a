// TensorFlow's functions on pictures: tf.image, and the convolutions and poolings of tf.nn.
#include <cmath>
#include <tuple>

#include "import/keras/functions/function.h"
#include "import/keras/layers/normalization.h"
#include "import/keras/layers/resizing.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

Value asked_size(const Call& call) { return cast(tensor_argument(call, "size"), DType::int32); }

// TensorFlow 1 numbers its methods, and does not centre its samples on the pixels.
Values resized_as_in_version_1(const Call& call) {
  constexpr std::pair<std::string_view, std::string_view> methods[] = {
      {"bilinear", "ResizeBilinear"},
      {"nearest", "ResizeNearestNeighbor"},
      {"bicubic", "ResizeBicubic"},
      {"area", "ResizeArea"}};
  const Config& method = call.config["method"];
  const Config& corners = call.config[call.config.has("fourth") ? "fourth" : "align_corners"];
  for (int64_t number = 0; const auto& [name, type] : methods) {
    if (method.is(Config::string) ? method.equals(name) : method.integer(0) == number++) {
      return tensorflow::lower_operator(type, {{"align_corners", int64_t{corners.flag()}}},
                                        {first_argument(call), asked_size(call)});
    }
  }
  method.refuse();
}

Values resized(const Call& call) {
  if (is_of_version_1(call)) return resized_as_in_version_1(call);
  return {resize(first_argument(call), asked_size(call), call.config["method"].text("bilinear"),
                 call.config["antialias"].flag())};
}

Values cropped(const Call& call) {
  Value x = first_argument(call);
  for (const auto& [axis, offset, extent] : {std::tuple{-3, "offset_height", "target_height"},
                                             std::tuple{-2, "offset_width", "target_width"}}) {
    const int64_t start = call.config.at(offset).integer();
    const int64_t end = checked_add(start, call.config.at(extent).count());
    if (start < 0 || (x.extent(axis) != Shape::free && end > x.extent(axis))) {
      invalid("the box does not lie within {}", x.type());
    }
    x = slice(x, axis, start, end);
  }
  return {x};
}

Values standardized(const Call& call) {
  const Value x = as_float(first_argument(call));
  const Ints axes = {-3, -2, -1};
  const Value count = cast(reduce(Reduction::product, extents_of(x, -3), {0}), x.dtype());
  const Value deviation = map(Function::sqrt, variance_of(x, axes));
  return {(x - reduce(Reduction::mean, x, axes, true)) /
          maximum(deviation, map(Function::rsqrt, count))};
}

// To floats, for which the whole range of an integer type is 0 to 1.
Values converted(const Call& call) {
  const Value x = first_argument(call);
  const DType dtype = number_type(call.config.at("dtype"));
  if (!is_float(dtype)) call.config["dtype"].refuse();
  if (is_float(x.dtype())) return {cast(x, dtype)};
  const int bits = 8 * static_cast<int>(size_of(x.dtype())) - (is_unsigned(x.dtype()) ? 0 : 1);
  return {cast(x, dtype) * (1 / (std::ldexp(1.0, bits) - 1))};
}

// Lowers a convolution or a pooling. Its lists may leave out the batch and the channels, or give
// one number for both other axes.
Values windowed(const Call& call, std::string_view type, const Values& operands) {
  call.config.ignore("use_cudnn_on_gpu");
  const std::string format(call.config["data_format"].text("NHWC"));
  const Config& padding = call.config["padding"];
  if (padding.is(Config::list)) padding.refuse();
  std::vector<Attributes::Entry> attributes{{"data_format", format},
                                            {"padding", in_capitals(padding.text("VALID"))}};
  for (const char* name : {"strides", operands.size() == 1 ? "ksize" : "dilations"}) {
    Ints list = call.config[name].integers({1});
    if (list.size() != 4) {
      list = call.config[name].counts(2);
      list.insert(list.begin(), 1);
      list.insert(format == "NCHW" ? list.begin() : list.end(), 1);
    }
    attributes.push_back({name, list});
  }
  if (operands[0].rank() != 4)
    unsupported("the input is {}, expected pictures", operands[0].type());
  return tensorflow::lower_operator(type, Attributes(std::move(attributes)), operands);
}

Values averaged(const Call& call) { return windowed(call, "AvgPool", {first_argument(call)}); }
Values max_pooled(const Call& call) { return windowed(call, "MaxPool", {first_argument(call)}); }

Values convolved(const Call& call) {
  const Value x = first_argument(call);
  const Config& filter = call.config.at(call.config["filters"] ? "filters" : "filter");
  const bool is_depthwise = call.layer.name.ends_with("depthwise_conv2d");
  return windowed(call, is_depthwise ? "DepthwiseConv2dNative" : "Conv2D",
                  {x, call.value(filter, x.dtype())});
}

constexpr Parameters tensorflow_pooling = {"input", "ksize", "strides", "padding", "data_format"};
constexpr Parameters convolving = {"input", "filters", "strides", "padding"};
constexpr Parameters resampling = {"images", index("size"), attribute("align_corners"), "name",
                                   attribute("half_pixel_centers")};
// The fourth is `align_corners` in TensorFlow 1, and `preserve_aspect_ratio` in TensorFlow 2.
constexpr Parameters resizing = {"images", "size", "method", "fourth"};

}  // namespace

PythonFunctions tensorflow_picture_functions() {
  static constexpr PythonFunction functions[] = {
      {"avg_pool", averaged, tensorflow_pooling},
      {"avg_pool2d", averaged, tensorflow_pooling},
      {"conv2d", convolved, convolving},
      {"convolution", convolved, {"input", "filters"}},
      {"depthwise_conv2d", convolved, convolving},
      {"max_pool", max_pooled, tensorflow_pooling},
      {"max_pool2d", max_pooled, tensorflow_pooling},

      {"image.convert_image_dtype", converted, {"image", "dtype"}},
      {"image.crop_to_bounding_box",
       cropped,
       {"image", "offset_height", "offset_width", "target_height", "target_width"}},
      {"image.extract_patches",
       raw("ExtractImagePatches"),
       {"images", attribute("sizes", "ksizes"), attribute("strides"), attribute("rates"),
        attribute("padding")}},
      {"image.flip_left_right",
       [](const Call& call) -> Values { return {reverse(first_argument(call), -2)}; }},
      {"image.flip_up_down",
       [](const Call& call) -> Values { return {reverse(first_argument(call), -3)}; }},
      {"image.grayscale_to_rgb",
       [](const Call& call) -> Values { return {concat(Values(3, first_argument(call)), -1)}; }},
      {"image.hsv_to_rgb", raw("HSVToRGB")},
      {"image.per_image_standardization", standardized},
      {"image.resize", resized, resizing},
      {"image.resize_bicubic", raw("ResizeBicubic"), resampling},
      {"image.resize_bilinear", raw("ResizeBilinear"), resampling},
      {"image.resize_images", resized_as_in_version_1, resizing},
      {"image.resize_nearest_neighbor", raw("ResizeNearestNeighbor"), resampling},
      {"image.rgb_to_grayscale", node("RGBToGrayscale")},
      {"image.rgb_to_hsv", raw("RGBToHSV")},
      {"image.transpose",
       [](const Call& call) -> Values { return {move_axis(first_argument(call), -2, -3)}; }},
  };
  return functions;
}

}  // namespace forerun::import::keras
