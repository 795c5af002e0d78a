// The limits that a container sets on this process, from control groups of version 1 or 2.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace forerun {

// `root` is put before each path that is read. Tests name a folder of their own.

// The CPU quota, in cores.
std::optional<double> control_group_cores(const std::string& root = "");
std::optional<size_t> control_group_memory(const std::string& root = "");

}  // namespace forerun
