// `forerun devices`
#include "forerun/devices.h"

#include "cli/commands.h"
#include "cli/terminal.h"

namespace forerun::cli {
namespace {

Status print_devices() {
  Table table("ll");
  for (const DeviceInfo& device : list_devices()) {
    table.add({device.name, (device.available ? "" : "none: ") + device.description});
  }
  table.print();
  return Status::done;
}

}  // namespace

Action devices_command(Options& options) {
  options.describe("List the devices that --device can name");
  return print_devices;
}

}  // namespace forerun::cli
