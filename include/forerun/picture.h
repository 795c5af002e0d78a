// PNG and JPEG files as the input of a model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "forerun/export.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// The numbers that stand for black and white.
enum class PixelRange {
  bytes,        // 0 to 255
  unit,         // 0 to 1
  signed_unit,  // -1 to 1
  imagenet,     // 0 to 1, less ImageNet's mean and over its deviation
  caffe,        // 0 to 255, less ImageNet's mean, blue first: for Keras's ResNet50 and VGG
};

struct PictureOptions {
  // A float input needs it. Without it, an integer input gets the bytes, less 128 if it is int8.
  std::optional<PixelRange> pixels{};
  bool bgr = false;
  // Keeps the picture's proportions, and takes this share of the largest central part that fits.
  // Without it, the whole picture is stretched.
  std::optional<float> crop{};
  // Resizing is bilinear otherwise. Both smooth a picture that they shrink, as Pillow does.
  bool bicubic = false;
  // Keeps the picture's proportions and all of it, in the centre between bars of the grey 114.
  bool letterbox = false;
  // A value in the range of `pixels` becomes (value - mean) / deviation. Each has no number, one,
  // or one for each channel, in the input's order.
  std::vector<float> mean{};
  std::vector<float> deviation{};
};

// Whether the file starts as a PNG or a JPEG does.
FORERUN_API bool is_picture(const std::filesystem::path& path);

// The picture, turned upright, in the size, axis order, channels and number type of `input`, as a
// batch of one. Where the input leaves its size free, the picture keeps its own.
FORERUN_API Tensor load_picture(const std::filesystem::path& path, const TensorInfo& input,
                                const PictureOptions& options = {});
FORERUN_API Tensor load_picture(std::span<const std::byte> bytes, const TensorInfo& input,
                                const PictureOptions& options = {});

// The same from decoded pixels: uint8 or uint16, of shape [height, width] or [height, width, 1, 3
// or 4] for grey, RGB and RGBA.
FORERUN_API Tensor picture_input(const Tensor& pixels, const TensorInfo& input,
                                 const PictureOptions& options = {});

}  // namespace forerun
