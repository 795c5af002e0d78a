#include "cli/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>

namespace forerun::cli {
namespace {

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

Words split_at_commas(const std::string& word) {
  Words parts(1);
  for (const char character : word) {
    if (character == ',') {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

void declare_numbers(Options& options, const std::string& name, std::vector<float>& target,
                     const std::string& help) {
  options.once(name, "X[,X,X]", help, [name, &target](const std::string& word) {
    for (const std::string& part : split_at_commas(word)) {
      target.push_back(static_cast<float>(parse_number(name, part, -1e6, 1e6)));
    }
  });
}

void declare_pictures(Options& options, PictureOptions& picture) {
  options.choice<PixelRange>("--pixels", picture.pixels,
                             {{"0:255", PixelRange::bytes},
                              {"0:1", PixelRange::unit},
                              {"-1:1", PixelRange::signed_unit},
                              {"imagenet", PixelRange::imagenet},
                              {"caffe", PixelRange::caffe}},
                             "The range that the model was trained on");
  declare_numbers(options, "--mean", picture.mean, "Then take this from each channel");
  declare_numbers(options, "--std", picture.deviation, "Then divide each channel by this");
  options.flag("--bgr", picture.bgr, "Give the channels as blue, green, red");
  options.number("--crop", picture.crop, 0.01, 1,
                 "Keep the proportions and take this share of the centre");
  options.flag("--letterbox", picture.letterbox, "Keep the proportions and add bars of grey");
  options.flag("--bicubic", picture.bicubic, "Resize with a cubic filter, not a linear one");
}

void declare_text(Options& options, TextOptions& text) {
  options.once("--columns", "A,B,C", "The columns that feed the input, in its order",
               [&text](const std::string& word) { text.columns = split_at_commas(word); });
  options.once("--header", "N", "The row that names the columns; 0 if none does",
               [&text](const std::string& word) {
                 text.header = static_cast<size_t>(parse_number("--header", word, 0, 1e9, true));
               });
  options.choice<char>("--decimal", text.decimal, {{"point", '.'}, {"comma", ','}},
                       "The decimal mark, where the numbers leave it open");
  options.once("--missing", "X|nan", "The number that an empty cell stands for",
               [&text](const std::string& word) {
                 text.missing = word == "nan" ? NAN : parse_number("--missing", word, -1e38, 1e38);
               });
  options.text("--encoding", "NAME", text.encoding,
               "Of text that is not UTF-8: utf-16, windows-1252");
}

}  // namespace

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

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return extension;
}

void declare_model(Options& options, Arguments& arguments) {
  options.argument("MODEL", arguments.model, "A model file, or a SavedModel folder");
}

void declare_inputs(Options& options, Arguments& arguments) {
  options.repeated(
      "--input", "[NAME=]FILE...",
      "Arrays, pictures, sounds, CSV or text; a folder of them; or - for standard input",
      [&arguments](const std::string& word) { arguments.inputs.push_back(parse_file(word)); });
}

void declare_json(Options& options, Arguments& arguments) {
  options.flag("--json", arguments.json, "Print JSON");
}

void declare_reading(Options& options, Arguments& arguments) {
  options.group("Pictures and sounds");
  declare_pictures(options, arguments.picture);
  options.number("--rate", arguments.rate, 100, 1e6, "The samples a second that the model takes");
  options.group("Tables and text");
  declare_text(options, arguments.text);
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
