// Runs a batch as slices of a few samples.
#pragma once

#include <cstdint>
#include <memory>

#include "backends/backend.h"

namespace forerun::cpu {

struct BatchSlices {
  int64_t batch, samples;
  // For `samples`, and for what is left after the last whole slice, if anything is.
  std::unique_ptr<Program> whole, rest;
  // Whether each thread takes slices of its own. The programs must then be for one thread.
  bool is_parallel;
};

// `graph` is that of the whole batch.
std::unique_ptr<Program> make_sliced_program(const Graph& graph, BatchSlices slices,
                                             Workers workers);

}  // namespace forerun::cpu
