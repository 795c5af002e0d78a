// The commands. Each prints its results, and throws what keeps it from them.
#pragma once

#include "cli/arguments.h"

namespace forerun::cli {

Status run_command(const Arguments& arguments);
Status inspect_command(const Arguments& arguments);
Status bench_command(const Arguments& arguments);
Status compare_command(const Arguments& arguments);
Status devices_command(const Arguments& arguments);

}  // namespace forerun::cli
