// The commands, each in the source of its name.
#pragma once

#include "cli/options.h"

namespace forerun::cli {

Action run_command(Options& options);
Action inspect_command(Options& options);
Action bench_command(Options& options);
Action compare_command(Options& options);
Action convert_command(Options& options);
Action quantize_command(Options& options);
Action serve_command(Options& options);
Action devices_command(Options& options);

// In the order of the help.
inline constexpr Command commands[] = {
    {"run", run_command},         {"inspect", inspect_command}, {"bench", bench_command},
    {"compare", compare_command}, {"convert", convert_command}, {"quantize", quantize_command},
    {"serve", serve_command},     {"devices", devices_command},
};

}  // namespace forerun::cli
