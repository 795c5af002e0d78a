// Saves each row's output as a picture or a mask of its own.
#include <png.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "cli/outputs/saving.h"
#include "core/fail.h"
#include "forerun/quantization.h"
#include "platform/output_file.h"

namespace forerun::cli {
namespace {

bool counts_colours(int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

// [height, width, channels]. Where the shape leaves it open, channels lie as in the model's input.
Tensor channels_last(Tensor output, const Model& model) {
  while (output.rank() > 3 && output.shape()[0] == 1) output = output.squeeze({0});
  if (output.rank() == 2) return output.unsqueeze(2);
  if (output.rank() != 3 || output.count() == 0) {
    misuse("the output has the shape {}, and a picture needs a height and a width", output.shape());
  }
  bool first = counts_colours(output.shape()[0]) && !counts_colours(output.shape()[2]);
  for (const TensorInfo& input : model.inputs()) {
    if (!input.shape || input.shape->rank() != 4) continue;
    const bool leads = counts_colours((*input.shape)[1]),
               trails = counts_colours((*input.shape)[3]);
    if (leads != trails && !counts_colours(output.shape()[0]) &&
        !counts_colours(output.shape()[2])) {
      first = leads;
    }
  }
  return first ? output.permute({1, 2, 0}) : output;
}

Tensor likeliest_classes(const Tensor& scores) {
  const int64_t count = scores.shape()[2];
  Tensor classes(DType::float64, {scores.shape()[0], scores.shape()[1], 1});
  const double* pixel = scores.values<double>().data();
  for (double& best : classes.values<double>()) {
    best = static_cast<double>(std::max_element(pixel, pixel + count) - pixel);
    pixel += count;
  }
  return classes;
}

// A colour picture is taken to come in the range that went in, and all else as a share.
SavedPixels likely_range(const Saving& saving, int64_t channels) {
  if (channels == 1) return SavedPixels::unit;
  const PixelRange fed = saving.picture.pixels.value_or(PixelRange::unit);
  return fed == PixelRange::bytes         ? SavedPixels::bytes
         : fed == PixelRange::signed_unit ? SavedPixels::signed_unit
                                          : SavedPixels::unit;
}

// Real numbers as samples from 0 to 255. Without --save-pixels, only a slight overshoot is cut off.
void scale_to_bytes(Tensor& values, const Saving& saving) {
  const SavedPixels range = saving.pixels.value_or(likely_range(saving, values.shape()[2]));
  const double black = range == SavedPixels::signed_unit ? -1 : 0;
  const double white = range == SavedPixels::bytes ? 255 : 1;
  for (double& value : values.values<double>()) {
    const double share = (value - black) / (white - black);
    if (std::isnan(share) || (!saving.pixels && std::abs(share - 0.5) > 0.75)) {
      misuse("the output holds {:.6g}, expected {} to {}: give its range with --save-pixels", value,
             black, white);
    }
    value = std::round(std::clamp(share, 0.0, 1.0) * 255);
  }
}

// uint8, or uint16 for a mask with more classes than that holds.
Tensor samples_of(const Tensor& output, const Saving& saving) {
  const TensorInfo& info = saving.model.outputs()[0];
  if (info.dtype == DType::string) misuse("the output holds text, which is no picture");
  Tensor values = real_values(channels_last(output, saving.model), info);
  const int64_t channels = values.shape()[2];
  if (saving.pixels == SavedPixels::classes || !counts_colours(channels)) {
    if (channels > 1) values = likeliest_classes(values);
  } else if (!is_integer(info.dtype) || info.quantization || saving.pixels) {
    scale_to_bytes(values, saving);
  }
  const auto [least, most] = std::ranges::minmax(values.values<double>());
  if (!(least >= 0 && most <= (values.shape()[2] == 1 ? UINT16_MAX : UINT8_MAX))) {
    misuse("the output holds {} to {}, which a PNG cannot; save a .npz", least, most);
  }
  return values.cast(most > UINT8_MAX ? DType::uint16 : DType::uint8);
}

void write_png(const std::string& path, const Tensor& samples, bool bgr) {
  const int64_t channels = samples.shape()[2];
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(samples.shape()[1]),
                  .height = static_cast<png_uint_32>(samples.shape()[0])};
  if (channels > 1) image.format |= PNG_FORMAT_FLAG_COLOR | (bgr ? PNG_FORMAT_FLAG_BGR : 0);
  if (channels == 4) image.format |= PNG_FORMAT_FLAG_ALPHA;
  if (samples.dtype() == DType::uint16) image.format |= PNG_FORMAT_FLAG_LINEAR;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, samples.data(), 0, nullptr) == 0) {
    misuse("{}: cannot write it: {}", path, image.message);
  }
  io::OutputFile file(path);
  file.write(std::span(bytes).first(size));
  file.commit();
}

class Pictures final : public Sink {
 public:
  explicit Pictures(const Saving& saving) : saving_(saving) {}

  void add(const Batch& batch) override {
    batch.for_each_row([&](const Row& row) {
      const std::string path = path_for(row.origin, batch.origins.size() > 1 && batch.has_rows());
      saving_.sources.check_may_write(path);
      write_png(path, samples_of(row.outputs[0].tensor, saving_), saving_.picture.bgr);
    });
  }

 private:
  // "{}" in the path stands for the input's name. With several rows, it is "-{}" before ".png".
  std::string path_for(const Origin& origin, bool several_in_batch) {
    std::string pattern = saving_.path;
    if (pattern.find("{}") == std::string::npos) {
      if (!saving_.several_rows && !several_in_batch) return pattern;
      pattern.insert(pattern.rfind('.'), "-{}");
    }
    std::string stem = std::filesystem::path(origin.path).stem();
    if (origin.row) stem += fmt::format("-{}", *origin.row);
    std::string name = stem;
    for (int copy = 1; !taken_.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
    return pattern.replace(pattern.find("{}"), 2, name);
  }

  const Saving& saving_;
  std::set<std::string> taken_;
};

}  // namespace

std::unique_ptr<Sink> save_as_png(const Saving& saving) {
  return std::make_unique<Pictures>(saving);
}

}  // namespace forerun::cli
