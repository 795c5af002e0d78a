// What the command line asks for.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "forerun/error.h"
#include "forerun/load_options.h"
#include "forerun/picture.h"
#include "forerun/shape.h"

namespace forerun::cli {

// The exit statuses.
enum class Status { done = 0, different = 1, wrong_usage = 2, unusable = 3 };

// The command line itself is wrong, whatever the files hold.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A file or a name on the command line cannot be used.
[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(Error::Kind::usage, message);
}

// In these two, the name is empty where it was left out.
struct NamedFile {
  std::string name;
  std::string path;
};
struct NamedShape {
  std::string name;
  Shape shape;
};

struct Arguments {
  Status (*command)(const Arguments&) = nullptr;
  std::string model;
  LoadOptions load;
  std::vector<NamedFile> inputs;
  std::vector<NamedShape> shapes;
  PictureOptions picture;
  uint64_t seed = 0;
  bool json = false;

  // run
  std::string save;
  int64_t batch = 0;
  int top = 0;
  std::string labels;

  // inspect
  std::string draw;

  // compare
  std::string other;
  std::string other_weights;
  std::vector<std::string> other_outputs;
  double tolerance = 1e-4;
  int trials = 8;

  // bench
  double seconds = 1;
  bool profile = false;
};

// Gives nothing where it has answered by itself, with help or the version. Throws `UsageError`.
std::optional<Arguments> parse_arguments(int count, const char* const* words);

}  // namespace forerun::cli
