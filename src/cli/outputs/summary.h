// What `run` prints unless it is asked for something else.
#pragma once

#include <memory>

#include "cli/outputs/batch.h"

namespace forerun::cli {

// Each output's type, shape, range and first values, over all batches.
std::unique_ptr<Sink> print_summary();

}  // namespace forerun::cli
