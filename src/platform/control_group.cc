#include "platform/control_group.h"

#include <algorithm>
#include <fstream>
#include <string_view>
#include <vector>

namespace forerun {
namespace {

// The folders whose limits bind this process: its own group's and those of the groups above it.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "number:controllers:path". Version 2 lists no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    const std::string mount = root + "/sys/fs/cgroup/" + (listed ? controller : "");
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/'))) {
      folders.push_back(mount + path);
    }
    folders.push_back(mount);
  }
  return folders;
}

// The number at `position` in a file. "max", -1 and a missing file all mean that there is no limit.
std::optional<double> read_limit(const std::string& path, int position = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int read = 0; read <= position; ++read) file >> number;
  return file && number > 0 ? std::optional(number) : std::nullopt;
}

void tighten(std::optional<double>& limit, std::optional<double> amount,
             std::optional<double> unit = 1) {
  if (amount && unit) limit = std::min(limit.value_or(*amount / *unit), *amount / *unit);
}

}  // namespace

std::optional<double> control_group_cores(const std::string& root) {
  std::optional<double> cores;
  for (const std::string& folder : group_folders(root, "cpu")) {
    tighten(cores, read_limit(folder + "/cpu.max"), read_limit(folder + "/cpu.max", 1));
    tighten(cores, read_limit(folder + "/cpu.cfs_quota_us"),
            read_limit(folder + "/cpu.cfs_period_us"));
  }
  return cores;
}

std::optional<size_t> control_group_memory(const std::string& root) {
  std::optional<double> bytes;
  for (const std::string& folder : group_folders(root, "memory")) {
    tighten(bytes, read_limit(folder + "/memory.max"));
    tighten(bytes, read_limit(folder + "/memory.limit_in_bytes"));
  }
  return bytes ? std::optional(static_cast<size_t>(*bytes)) : std::nullopt;
}

}  // namespace forerun
