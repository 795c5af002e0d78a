// The files that --input names, and the tensors that come from them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "forerun/model.h"

namespace forerun::cli {

// A .npy file, a picture, or one array of a .npz file.
struct InputFile {
  std::string name;  // Of the model's input. It is empty where it was left out.
  std::string path;
  bool is_picture = false;
  Tensor array;  // Allocated only for a .npz file.

  Tensor read(const TensorInfo& input, const PictureOptions& options) const;
};

std::vector<InputFile> find_input_files(const Arguments& arguments);

// The options of the command line, with the tensors that it gives files or shapes for.
LoadOptions load_options(const Arguments& arguments, const std::vector<InputFile>& files);

// The position of the input called `name`, which may be empty if there is only one.
size_t input_index(const std::vector<TensorInfo>& inputs, const std::string& name);

// A tensor for each of `inputs`: from its file, or else random, in its --shape if it has one.
// The random values of an input in `table_sizes` are indices below that size.
std::vector<Tensor> given_or_random(const std::vector<TensorInfo>& inputs,
                                    const std::vector<InputFile>& files, const Arguments& arguments,
                                    const std::map<std::string, int64_t>& table_sizes = {});

}  // namespace forerun::cli
