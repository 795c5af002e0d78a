// The commands' results as JSON, for other programs.
#pragma once

#include "forerun/benchmark.h"
#include "forerun/model.h"

namespace forerun::cli {

void print_json(const Model& model, double load_ms, const Benchmark& benchmark);

}  // namespace forerun::cli
