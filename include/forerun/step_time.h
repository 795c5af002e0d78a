// One row of a profile.
#pragma once

#include <string>

namespace forerun {

struct StepTime {
  std::string name;  // The file's own name for the layer.
  std::string op;
  std::string device;
  double ms = 0;
  double flops = 0;  // Two for each multiply-add. Zero in steps that do little arithmetic.
};

}  // namespace forerun
