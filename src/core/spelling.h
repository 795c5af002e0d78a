// Helps with a name that was not found.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace forerun {

// The few of `known` that are spelled most like `name`, quoted and joined: "dense_1", "dense_2".
std::string nearest_names(std::string_view name, const std::vector<std::string_view>& known);

}  // namespace forerun
