// A CSV file as a model's inputs.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun::cli {

// A tensor for each of `inputs`, from the column of its name. A lone input that has no such column
// takes those of --columns, or else all.
std::vector<Tensor> read_table(std::string_view text, std::span<const TensorInfo> inputs,
                               const TextOptions& options);

// `values` is [rows, columns]. Gives them the axes that a row of `input` has, where they fit.
Tensor shaped_for(const Tensor& values, const TensorInfo& input);

}  // namespace forerun::cli
