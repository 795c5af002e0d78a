// The options that several commands share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "forerun/error.h"
#include "forerun/load_options.h"
#include "forerun/picture.h"

namespace forerun::cli {

// A file or a name on the command line cannot be used.
[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(Error::Kind::usage, message);
}

struct NamedFile {
  std::string name;  // Empty where it was left out.
  std::string path;
};

// How lines of text and tables are read.
struct TextOptions {
  std::string encoding;           // Empty for UTF-8.
  Words columns;                  // Those that feed a lone input, in its order.
  std::optional<size_t> header;   // Its row, from 1 on, or 0 where there is none.
  std::optional<char> decimal;    // '.' or ','
  std::optional<double> missing;  // What an empty cell stands for.
};

// A command derives its own arguments from these.
struct Arguments {
  std::string model;
  LoadOptions load;
  std::vector<NamedFile> inputs;
  PictureOptions picture;
  TextOptions text;
  int rate = 0;  // Of the model's sound, in samples a second.
  bool json = false;
};

// From "[NAME=]PATH".
NamedFile parse_file(const std::string& word);

// With its dot, in lower case.
std::string extension_of(const std::string& path);

void declare_model(Options& options, Arguments& arguments);
void declare_inputs(Options& options, Arguments& arguments);
void declare_json(Options& options, Arguments& arguments);
// These two start groups of their own in the help, and so come last.
void declare_reading(Options& options, Arguments& arguments);
void declare_loading(Options& options, LoadOptions& load);

}  // namespace forerun::cli
