#include "forerun/picture.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "io/bitmap.h"
#include "io/resample.h"
#include "platform/mapped_file.h"

namespace forerun {
namespace {

// Where a picture goes in an input. The channel axis is -1 in a batch of plain grey pictures.
struct Axes {
  int height;
  int channels;
};

Axes picture_axes(const TensorInfo& input) {
  if (!input.shape) misuse("the model does not state the shape of the input \"{}\"", input.name);
  const Shape& shape = *input.shape;
  const auto counts_channels = [&](int axis) {
    return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4;
  };
  const int rank = shape.rank();
  if (rank == 3 || rank == 4) {
    if (counts_channels(rank - 1)) return {rank - 3, rank - 1};
    if (counts_channels(rank - 3)) return {rank - 2, rank - 3};
    if (rank == 3 && shape[0] == Shape::free) return {1, -1};
  }
  misuse(
      "the input \"{}\" has the shape {}, and a picture needs a height, a width and 1, 3 or 4 "
      "channels",
      input.name, shape);
}

// A view of the pixels that shows them as a viewer would.
Tensor upright(const io::Bitmap& bitmap) {
  Shape shape = bitmap.pixels.shape();
  Strides strides = bitmap.pixels.strides();
  if (bitmap.orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  int64_t offset = 0;
  const auto mirror = [&](int axis) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  };
  const int turn = (bitmap.orientation - 1) % 4;
  if (turn == 1 || turn == 2) mirror(1);
  if (turn == 2 || turn == 3) mirror(0);
  return bitmap.pixels.view(shape, strides, offset);
}

std::vector<io::Colour> fit(const Tensor& pixels, int64_t height, int64_t width,
                            const PictureOptions& options) {
  std::array<io::AxisResize, 2> axes = {{{height, 0, height}, {width, 0, width}}};
  if (options.crop) {
    if (!(*options.crop >= 0.01F && *options.crop <= 1)) {
      misuse("the crop is {}, expected a share from 0.01 to 1", *options.crop);
    }
    // The sizes are rounded as torchvision's Resize and CenterCrop round them.
    const Shape& own = pixels.shape();
    const int tight = height * own[1] >= width * own[0] ? 0 : 1;
    const auto resized =
        static_cast<int64_t>(static_cast<float>(axes[tight].count) / *options.crop);
    for (const int axis : {0, 1}) {
      io::AxisResize& resize = axes[axis];
      resize.resized = std::max(resized * own[axis] / own[tight], resize.count);
      resize.first = std::llrint(static_cast<double>(resize.resized - resize.count) / 2);
    }
  }
  return io::resample(pixels, axes[0], axes[1], options.bicubic);
}

// `channel` is of red, green, blue and alpha, or -1 for grey.
float real_value(float byte, int channel, PixelRange range) {
  // The first entries, for grey, mix the others as `sample_of` does.
  static constexpr std::array<float, 5> means = {0.459F, 0.485F, 0.456F, 0.406F, 0};
  static constexpr std::array<float, 5> deviations = {0.226F, 0.229F, 0.224F, 0.225F, 1};
  switch (range) {
    case PixelRange::bytes: return byte;
    case PixelRange::unit: return byte / 255;
    case PixelRange::signed_unit: return byte / 127.5F - 1;
    case PixelRange::imagenet: break;
  }
  return (byte / 255 - means[channel + 1]) / deviations[channel + 1];
}

float sample_of(const io::Colour& colour, int channel) {
  if (channel >= 0) return colour[channel];
  // ITU-R 601's mix, arranged so that a grey pixel keeps its exact value.
  return colour[1] + 0.299F * (colour[0] - colour[1]) + 0.114F * (colour[2] - colour[1]);
}

float input_value(float byte, int channel, const TensorInfo& input, const PictureOptions& options) {
  if (!options.pixels) return std::round(byte) - (input.dtype == DType::int8 ? 128.0F : 0.0F);
  const float real = real_value(byte, channel, *options.pixels);
  if (is_float(input.dtype)) return real;
  const Quantization quantization = input.quantization.value_or(Quantization{});
  const float count = size_of(input.dtype) == 1 ? 256 : 65536;
  const float lowest = is_unsigned(input.dtype) ? 0 : -count / 2;
  return std::clamp(
      std::round(real / quantization.scale) + static_cast<float>(quantization.zero_point), lowest,
      lowest + count - 1);
}

Tensor as_input(const Tensor& pixels, const TensorInfo& input, const PictureOptions& options) {
  const Axes axes = picture_axes(input);
  Shape shape = *input.shape;
  if (shape.rank() == 4 || axes.channels < 0) shape[0] = 1;
  for (const int axis : {0, 1}) {
    int64_t& extent = shape[axes.height + axis];
    if (extent == Shape::free) extent = pixels.shape()[axis];
  }
  Tensor result(DType::float32, shape);
  if (result.count() == 0) return result.cast(input.dtype);
  const std::vector<io::Colour> colours =
      fit(pixels, shape[axes.height], shape[axes.height + 1], options);

  const int count = axes.channels < 0 ? 1 : static_cast<int>(shape[axes.channels]);
  const int64_t pixel_stride = result.strides()[axes.height + 1];
  for (int index = 0; index < count; ++index) {
    const int channel = count == 1 ? -1 : options.bgr && index < 3 ? 2 - index : index;
    float* plane = result.values<float>().data();
    if (index > 0) plane += index * result.strides()[axes.channels];
    for (int64_t pixel = 0; pixel < std::ssize(colours); ++pixel) {
      plane[pixel * pixel_stride] =
          input_value(sample_of(colours[pixel], channel), channel, input, options);
    }
  }
  return result.cast(input.dtype);
}

}  // namespace

bool is_picture(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  return io::is_png(file.bytes()) || io::is_jpeg(file.bytes());
}

Tensor load_picture(const std::filesystem::path& path, const TensorInfo& input,
                    const PictureOptions& options) {
  const io::MappedFile file(path, Error::Kind::usage);
  try {
    const std::span<const std::byte> bytes = file.bytes();
    if (!io::is_png(bytes) && !io::is_jpeg(bytes)) misuse("it is not a PNG or JPEG picture");
    picture_axes(input);
    if (is_float(input.dtype) && !options.pixels) {
      misuse(
          "the input \"{}\" takes floats, and the model does not say in what range: give "
          "--pixels 0:255, 0:1, -1:1 or imagenet",
          input.name);
    }
    return as_input(upright(io::is_png(bytes) ? io::decode_png(bytes) : io::decode_jpeg(bytes)),
                    input, options);
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace forerun
