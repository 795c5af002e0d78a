// Finds the graphs whose samples never meet, so that a large batch can be run a few samples at a
// time, from the first layer to the last, while they are in the cache.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"

namespace forerun::cpu {

// The first extent of a bound graph's first input. Inputs with the same are taken to hold samples.
int64_t batch_of(const Graph& graph);
bool holds_samples(const Type& input, int64_t batch);

// How many samples are best taken at a time: as many as stay in the cache, or more if reading the
// weights once more would cost more than that saves.
int64_t best_slice(const Graph& graph);

// The graph for so many samples, if every output is a run of equal blocks, each of which follows
// from one sample alone.
std::optional<Graph> slice_batch(const Graph& graph, int64_t samples, Evaluator evaluator);

}  // namespace forerun::cpu
