// The files that a command reads, which it must never write over.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/arguments.h"
#include "cli/input_files.h"

namespace forerun::cli {

class Sources {
 public:
  // `model_files` is what `Model::files` gives.
  Sources(const Arguments& arguments, const Words& model_files,
          const std::vector<InputFile>& inputs = {});

  void add(const std::string& path);
  // Throws if `path` is one of them, under whatever name or link.
  void check_may_write(const std::string& path) const;

 private:
  std::set<std::pair<uint64_t, uint64_t>> identities_;  // Of the disk, and of the file on it.
};

}  // namespace forerun::cli
