// The files that --input names, and the tensors that come from them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "forerun/model.h"

namespace forerun::cli {

// The last array of a .npz that was saved from several files. It is no input when that is read.
inline constexpr const char* row_names_array = "row_names";

// A file, or what one file has for one input.
struct InputFile {
  enum class Kind {
    array,    // A .npy file, or an array of a .npz file.
    picture,  // These two are one row each.
    sound,
    text,  // Lines or a table, until `read_text_files` has made `records` of it.
    records,
    unusable,
  };

  std::string name;  // Of the model's input. It is empty where it was left out.
  std::string path;
  Kind kind = Kind::unusable;
  Tensor array;                                // Allocated where the file has been read already.
  std::shared_ptr<const std::string> content;  // Of a pipe, which can be read only once.
  std::string problem;                         // Why it is unusable.
  int rate = 0;                                // --rate

  bool is_one_row() const { return kind == Kind::picture || kind == Kind::sound; }
  Tensor read(const TensorInfo& input, const PictureOptions& options) const;
};

// Goes through folders. A file that cannot be used throws when it is read.
std::vector<InputFile> find_input_files(const Arguments& arguments);

// Drops the files for inputs that the model declares and its outputs do not need.
void drop_ignored(std::vector<InputFile>& files, const Model& model);

// Replaces each text file by what it has for `inputs`.
std::vector<InputFile> read_text_files(const std::vector<InputFile>& files,
                                       const std::vector<TensorInfo>& inputs,
                                       const TextOptions& options);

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
