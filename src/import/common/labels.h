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

// The class names under the keys that training tools use. Empty if there are none.
std::vector<std::string> find_labels(const Metadata& metadata);

// Gives `labels` to each vector or matrix without any that has an entry for each on its last axis.
// An output of higher rank, such as a detector's, may have that extent by chance.
void add_labels(const std::vector<std::string>& labels, std::vector<TensorInfo>& outputs);

}  // namespace forerun::import
