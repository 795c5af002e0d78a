#include "cli/arguments.h"

#include <fmt/core.h>

#include <charconv>

namespace forerun::cli {
namespace {

// A name and a path may both hold "=". The split is the first that leaves a file which exists.
NamedFile parse_file(const std::string& word) {
  std::error_code ignored;
  const size_t first = word.find('=');
  if (first == std::string::npos || std::filesystem::exists(word, ignored)) return {"", word};
  size_t split = first;
  while (split != std::string::npos && !std::filesystem::exists(word.substr(split + 1), ignored)) {
    split = word.find('=', split + 1);
  }
  if (split == std::string::npos) split = first;
  return {word.substr(0, split), word.substr(split + 1)};
}

NamedShape parse_shape(const std::string& word) {
  const size_t split = word.rfind('=');
  NamedShape result{split == std::string::npos ? "" : word.substr(0, split)};
  const char* end = word.data() + word.size();
  for (const char* at = word.data() + (split + 1); at != end;) {
    int64_t extent = *at == '?' ? Shape::free : INT64_MIN;
    at = *at == '?' ? at + 1 : std::from_chars(at, end, extent).ptr;
    if (extent < Shape::free || result.shape.rank() == Shape::max_rank ||
        (at != end && *at != ',' && *at != 'x')) {
      throw UsageError(
          fmt::format("--shape is \"{}\", expected extents such as 1,224,224,3", word));
    }
    result.shape.push_back(extent);
    if (at != end) ++at;
  }
  return result;
}

}  // namespace

void declare_model(Options& options, Arguments& arguments) {
  options.argument("MODEL", arguments.model, "A model file, or a SavedModel folder");
}

void declare_inputs(Options& options, Arguments& arguments) {
  options.repeated(
      "--input", "[NAME=]FILE...", "A .npy, .npz, PNG or JPEG file",
      [&arguments](const std::string& word) { arguments.inputs.push_back(parse_file(word)); });
}

void declare_json(Options& options, Arguments& arguments) {
  options.flag("--json", arguments.json, "Print JSON");
}

void declare_reading(Options& options, Arguments& arguments) {
  PictureOptions& picture = arguments.picture;
  options.group("Pictures");
  options.choice<PixelRange>("--pixels", picture.pixels,
                             {{"0:255", PixelRange::bytes},
                              {"0:1", PixelRange::unit},
                              {"-1:1", PixelRange::signed_unit},
                              {"imagenet", PixelRange::imagenet}},
                             "The range that the model was trained on");
  options.flag("--bgr", picture.bgr, "Give the channels as blue, green, red");
  options.number("--crop", picture.crop, 0.01, 1,
                 "Keep the proportions and take this share of the centre");
  options.flag("--bicubic", picture.bicubic, "Resize with a cubic filter, not a linear one");
}

void declare_loading(Options& options, LoadOptions& load) {
  options.group("Loading");
  options.texts("--output", "NAME", load.outputs,
                "A tensor to compute, in place of the model's outputs");
  options.repeated("--shape", "[NAME=]1,28,28,1",
                   "An input's shape, in place of the file's; ? is a free extent",
                   [&load](const std::string& word) { load.shapes.push_back(parse_shape(word)); });
  options.text("--weights", "FILE", load.weights, "A separate weights file");
  options.text("--signature", "NAME", load.signature,
               "The entry point, in a file that has several");
  options.text("--device", "cpu|gl|cuda", load.device, "Where to run; by default the CPU");
  options.number("--threads", load.threads, 0, 4096,
                 "The most threads to use; by default one for each core");
  options.choice<Precision>("--precision", load.precision,
                            {{"f32", Precision::f32}, {"half", Precision::half}},
                            "The model's own, or the device's fastest 16-bit float");
  options.once("--seed", "N", "Draw the same random numbers in every process",
               [&load](const std::string& word) {
                 load.seed = static_cast<uint64_t>(parse_number("--seed", word, 0, 0x1p53, true));
               });
  options.texts("--extension", "LIB", load.extensions, "A shared library that supplies operators");
  options.size("--memory-limit", load.memory_limit,
               "The most memory for the load or a run: 512M, 2G");
}

}  // namespace forerun::cli
