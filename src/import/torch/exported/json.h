// JSON as items.
#pragma once

#include <string_view>

#include "import/torch/heap.h"

namespace forerun::import::torch {

// Leaves out the entries called "metadata", which hold stack traces and are most of a file.
Item parse_json(std::string_view text, Heap& heap);

}  // namespace forerun::import::torch
