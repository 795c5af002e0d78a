// PNG and JPEG files as the input of a model.
#pragma once

#include <filesystem>
#include <optional>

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
};

struct PictureOptions {
  // A float input needs it. Without it, an integer input gets the bytes, less 128 if it is int8.
  std::optional<PixelRange> pixels;
  bool bgr = false;
  // Keeps the picture's proportions, and takes this share of the largest central part that fits.
  // Without it, the whole picture is stretched.
  std::optional<float> crop;
  // Resizing is bilinear otherwise. Both smooth a picture that they shrink, as Pillow does.
  bool bicubic = false;
};

// Whether the file starts as a PNG or a JPEG does.
FORERUN_API bool is_picture(const std::filesystem::path& path);

// The picture, turned upright, in the size, axis order, channels and number type of `input`, as a
// batch of one. Where the input leaves its size free, the picture keeps its own.
FORERUN_API Tensor load_picture(const std::filesystem::path& path, const TensorInfo& input,
                                const PictureOptions& options = {});

}  // namespace forerun
