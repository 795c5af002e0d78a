// The devices that models can run on.
#pragma once

#include <string>
#include <vector>

#include "forerun/export.h"

namespace forerun {

struct DeviceInfo {
  std::string name;         // As `LoadOptions` takes it: "cpu", "gl:0".
  std::string description;  // "llvmpipe (LLVM 15.0.6, 256 bits)"
  // If not, the name is that of a kind of device, and the description says why there is none.
  bool available = true;
};

// The CPU, then the GPUs of each kind. This loads their drivers.
FORERUN_API std::vector<DeviceInfo> list_devices();

}  // namespace forerun
