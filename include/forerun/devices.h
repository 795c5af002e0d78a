// The devices that models can run on.
#pragma once

#include <string>
#include <vector>

#include "forerun/export.h"

namespace forerun {

struct DeviceInfo {
  std::string name;         // As `LoadOptions` takes it: "cpu", "gl:0", "cuda:0".
  std::string description;  // "NVIDIA H100 80GB HBM3"
  // If not, the name is that of a kind of device, and the description says why there is none.
  bool available = true;
};

// The CPU, then the GPUs of each kind. This loads their drivers.
FORERUN_API std::vector<DeviceInfo> list_devices();

}  // namespace forerun
