// `forerun devices`
#include "forerun/devices.h"

#include "cli/commands.h"
#include "cli/terminal.h"

namespace forerun::cli {

Status devices_command(const Arguments& /*arguments*/) {
  Table table("ll");
  for (const DeviceInfo& device : list_devices()) {
    table.add({device.name, (device.available ? "" : "none: ") + device.description});
  }
  table.print();
  return Status::done;
}

}  // namespace forerun::cli
