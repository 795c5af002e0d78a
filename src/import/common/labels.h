// The names of a model's classes, as training tools leave them in its metadata.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "forerun/tensor_info.h"

namespace forerun::import {

// Reads a list or a dictionary by index as Python or JSON writes it: ["cat", "dog"] or
// {0: 'cat', 1: 'dog'}. Empty if the text is anything else, or if an index is missing.
std::vector<std::string> parse_labels(std::string_view text);

// Gives the class names in `metadata` to each output without labels that has one entry for each on
// its last axis.
void add_labels(const Metadata& metadata, std::vector<TensorInfo>& outputs);

}  // namespace forerun::import
