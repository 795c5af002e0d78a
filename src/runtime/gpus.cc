#include "runtime/gpus.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>

#include "backends/cuda/device.h"
#include "backends/gl/device.h"
#include "backends/gpu/device.h"
#include "core/fail.h"
#include "core/threads/workers.h"
#include "forerun/devices.h"
#include "forerun/model.h"

namespace forerun {
namespace {

struct Kind {
  std::string_view name;
  std::vector<std::string> (*device_names)();
  std::unique_ptr<gpu::Device> (*open_device)(size_t);
};

constexpr Kind kinds[] = {{"gl", gl::device_names, gl::open_device},
                          {"cuda", cuda::device_names, cuda::open_device}};

std::pair<const Kind*, size_t> parse_name(std::string_view name) {
  const size_t colon = name.find(':');
  const std::string_view digits = colon == std::string_view::npos ? "0" : name.substr(colon + 1);
  size_t index = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  for (const Kind& kind : kinds) {
    if (kind.name == name.substr(0, colon) && error == std::errc() &&
        end == digits.data() + digits.size()) {
      return {&kind, index};
    }
  }
  misuse(R"(the device is "{}", expected cpu, gl or cuda, or a number as in gl:1)", name);
}

}  // namespace

gpu::Device& open_gpu(std::string_view name) {
  const auto [kind, index] = parse_name(name);
  static std::mutex mutex;
  // Never destroyed: by then the drivers may have been.
  static auto& opened = *new std::map<std::pair<const Kind*, size_t>, std::unique_ptr<gpu::Device>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<gpu::Device>& device = opened[{kind, index}];
  if (device) return *device;
  try {
    const size_t count = kind->device_names().size();
    if (index >= count)
      fail(Error::Kind::device, "this machine has {} of its kind, counted from 0", count);
    device = kind->open_device(index);
  } catch (const Error& error) {
    throw error.within(fmt::format("device {} cannot be used", name));
  }
  return *device;
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices{
      {"cpu", fmt::format("{}, {} threads", isa(), Workers::all().count())}};
  for (const Kind& kind : kinds) {
    try {
      size_t index = 0;
      for (const std::string& name : kind.device_names()) {
        devices.push_back({fmt::format("{}:{}", kind.name, index++), name});
      }
    } catch (const Error& error) {
      devices.push_back({std::string(kind.name), error.what(), false});
    }
  }
  return devices;
}

}  // namespace forerun
