// The commands' results as JSON, for other programs.
#pragma once

#include "cli/bench_decoder.h"
#include "forerun/benchmark.h"
#include "forerun/compare.h"
#include "forerun/inspect.h"
#include "forerun/model.h"

namespace forerun::cli {

void print_json(const Model& model, double load_ms, const Benchmark& benchmark);
void print_json(const Model& model, double load_ms, const DecoderTiming& timing);
void print_json(const Inspection& inspection, const std::optional<Optimized>& optimized);
void print_json(const std::vector<Difference>& differences,
                const std::optional<Divergence>& divergence, double tolerance, bool equal);

}  // namespace forerun::cli
