// The parameters, buffers and constants of a .pt2 archive, in any of its layouts.
#pragma once

#include "import/torch/archive.h"
#include "import/torch/trace.h"

namespace forerun::import::torch {

// The code that TorchScript has for a number type of the export schema.
int64_t scalar_code(int64_t schema_code);

class Weights {
 public:
  // `model` is the name of the graph, and is empty in the flat layout of torch 2.6.
  Weights(Trace& trace, Archive& archive, const std::string& model);

  Item find(const std::string& name);

 private:
  void add_saved(const std::string& member);
  void add_listed(const std::string& folder, const std::string& member);

  Trace& trace_;
  Archive& archive_;
  // A tensor, or the folder and the description of one.
  std::map<std::string, std::pair<std::string, Item>> entries_;
};

}  // namespace forerun::import::torch
