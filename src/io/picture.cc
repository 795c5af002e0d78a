#include "forerun/picture.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "forerun/tensor/arithmetic.h"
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

// The sizes are rounded, and the bars coloured, as in YOLO's training.
std::vector<io::Colour> letterbox(const Tensor& pixels, int64_t height, int64_t width,
                                  bool bicubic) {
  const auto own = [&](int axis) { return static_cast<double>(pixels.shape()[axis]); };
  const double scale =
      std::min(static_cast<double>(height) / own(0), static_cast<double>(width) / own(1));
  const int64_t rows = std::clamp<int64_t>(std::llrint(own(0) * scale), 1, height);
  const int64_t columns = std::clamp<int64_t>(std::llrint(own(1) * scale), 1, width);
  const std::vector<io::Colour> inner =
      io::resample(pixels, {rows, 0, rows}, {columns, 0, columns}, bicubic);
  std::vector<io::Colour> boxed(height * width, {114, 114, 114, 255});
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(&inner[row * columns], columns,
                &boxed[(row + (height - rows) / 2) * width + (width - columns) / 2]);
  }
  return boxed;
}

std::vector<io::Colour> fit(const Tensor& pixels, int64_t height, int64_t width,
                            const PictureOptions& options) {
  if (options.letterbox) return letterbox(pixels, height, width, options.bicubic);
  std::array<io::AxisResize, 2> axes = {{{height, 0, height}, {width, 0, width}}};
  if (options.crop) {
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
  static constexpr std::array<float, 5> caffe_means = {117.379F, 123.68F, 116.779F, 103.939F, 0};
  switch (range) {
    case PixelRange::caffe: return byte - caffe_means[channel + 1];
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

float for_channel(const std::vector<float>& numbers, int index, float otherwise) {
  return numbers.empty() ? otherwise : numbers[numbers.size() == 1 ? 0 : index];
}

// `index` is the channel's place in the input.
float input_value(float byte, int channel, int index, const TensorInfo& input,
                  const PictureOptions& options) {
  if (!options.pixels) return std::round(byte) - (input.dtype == DType::int8 ? 128.0F : 0.0F);
  const float real =
      (real_value(byte, channel, *options.pixels) - for_channel(options.mean, index, 0)) /
      for_channel(options.deviation, index, 1);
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
  const bool bgr = options.bgr || options.pixels == PixelRange::caffe;
  const int64_t pixel_stride = result.strides()[axes.height + 1];
  for (int index = 0; index < count; ++index) {
    const int channel = count == 1 ? -1 : bgr && index < 3 ? 2 - index : index;
    float* plane = result.values<float>().data();
    if (index > 0) plane += index * result.strides()[axes.channels];
    for (int64_t pixel = 0; pixel < std::ssize(colours); ++pixel) {
      plane[pixel * pixel_stride] =
          input_value(sample_of(colours[pixel], channel), channel, index, input, options);
    }
  }
  return result.cast(input.dtype);
}

void check_request(const TensorInfo& input, const PictureOptions& options) {
  const Axes axes = picture_axes(input);
  if (input.dtype == DType::string) misuse("the input \"{}\" takes text", input.name);
  if (is_float(input.dtype) && !options.pixels) {
    misuse(
        "the input \"{}\" takes floats, and the model does not say in what range: give "
        "--pixels 0:255, 0:1, -1:1, imagenet or caffe",
        input.name);
  }
  const int64_t channels = axes.channels < 0 ? 1 : (*input.shape)[axes.channels];
  for (const std::vector<float>* numbers : {&options.mean, &options.deviation}) {
    if (!numbers->empty() && !options.pixels) misuse("a mean or deviation needs --pixels");
    if (numbers->size() > 1 && std::ssize(*numbers) != channels) {
      misuse("a mean or deviation has {} numbers, and the input \"{}\" {} channels",
             numbers->size(), input.name, channels);
    }
  }
  if (std::ranges::count(options.deviation, 0.0F) > 0) misuse("a deviation is 0");
  if (options.crop && options.letterbox) misuse("a picture is cropped or letterboxed, not both");
  if (options.crop && !(*options.crop >= 0.01F && *options.crop <= 1)) {
    misuse("the crop is {}, expected a share from 0.01 to 1", *options.crop);
  }
}

// [height, width, 4], as a `Bitmap` has them.
Tensor as_rgba(const Tensor& given) {
  const Tensor pixels = given.rank() == 2 ? given.unsqueeze(2) : given;
  const int64_t channels = pixels.rank() == 3 ? pixels.shape()[2] : 0;
  if ((pixels.dtype() != DType::uint8 && pixels.dtype() != DType::uint16) || pixels.count() == 0 ||
      (channels != 1 && channels != 3 && channels != 4)) {
    misuse("the pixels are {} {}, expected uint8 or uint16 [height, width, 1, 3 or 4]",
           given.dtype(), given.shape());
  }
  if (channels == 4) return pixels.contiguous();
  Tensor rgba(pixels.dtype(), {pixels.shape()[0], pixels.shape()[1], 4});
  std::memset(rgba.data(), 0xff, rgba.byte_count());
  rgba.slice(2, 0, 3).fill(pixels);
  return rgba;
}

}  // namespace

bool is_picture(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  return io::is_png(file.bytes()) || io::is_jpeg(file.bytes());
}

Tensor picture_input(const Tensor& pixels, const TensorInfo& input, const PictureOptions& options) {
  check_request(input, options);
  return as_input(as_rgba(pixels), input, options);
}

Tensor load_picture(std::span<const std::byte> bytes, const TensorInfo& input,
                    const PictureOptions& options) {
  if (!io::is_png(bytes) && !io::is_jpeg(bytes)) misuse("it is not a PNG or JPEG picture");
  check_request(input, options);
  const io::Bitmap bitmap = io::is_png(bytes) ? io::decode_png(bytes) : io::decode_jpeg(bytes);
  return as_input(io::upright(bitmap), input, options);
}

Tensor load_picture(const std::filesystem::path& path, const TensorInfo& input,
                    const PictureOptions& options) {
  const io::MappedFile file(path, Error::Kind::usage);
  try {
    return load_picture(file.bytes(), input, options);
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace forerun
