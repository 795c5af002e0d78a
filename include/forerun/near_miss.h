// A fusion that Forerun came close to making.
#pragma once

#include <string>

namespace forerun {

struct NearMiss {
  std::string layer;   // The file's own name for the layer.
  std::string fusion;  // "attention"
  std::string reason;  // "the scores are read twice"

  bool operator==(const NearMiss&) const = default;
};

}  // namespace forerun
