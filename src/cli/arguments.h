// The options that several commands share.
#pragma once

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

// A command derives its own arguments from these.
struct Arguments {
  std::string model;
  LoadOptions load;
  std::vector<NamedFile> inputs;
  PictureOptions picture;
  bool json = false;
};

void declare_model(Options& options, Arguments& arguments);
void declare_inputs(Options& options, Arguments& arguments);
void declare_json(Options& options, Arguments& arguments);
// These two start groups of their own in the help, and so come last.
void declare_reading(Options& options, Arguments& arguments);
void declare_loading(Options& options, LoadOptions& load);

}  // namespace forerun::cli
