#include "cli/input_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "forerun/npy.h"
#include "forerun/sample.h"
#include "forerun/text.h"

namespace forerun::cli {
namespace {

bool starts_with(const std::string& path, std::string_view magic) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string start(magic.size(), '\0');
  return file && std::fread(start.data(), start.size(), 1, file.get()) == 1 && start == magic;
}

// The arrays of a .npz feed the inputs that they are named for. A lone array may have any name.
void add_arrays(const NamedFile& given, std::vector<InputFile>& files) {
  const std::vector<NamedTensor> arrays = load_npz(given.path);
  const size_t before = files.size();
  for (const auto& [name, array] : arrays) {
    if (!given.name.empty() && arrays.size() > 1 && name != given.name) continue;
    const bool has_own_name = given.name.empty() && arrays.size() > 1;
    files.push_back({has_own_name ? name : given.name, given.path, false, array});
  }
  if (files.size() == before) {
    refuse(fmt::format("{}: it has no array{}", given.path,
                       arrays.empty() ? "s" : " \"" + given.name + "\""));
  }
}

}  // namespace

Tensor InputFile::read(const TensorInfo& input, const PictureOptions& options) const {
  if (array.allocated()) return array;
  return is_picture ? load_picture(path, input, options) : load_npy(path);
}

std::vector<InputFile> find_input_files(const Arguments& arguments) {
  std::vector<InputFile> files;
  for (const NamedFile& given : arguments.inputs) {
    const bool picture = is_picture(given.path);
    if (picture || starts_with(given.path, "\x93NUMPY")) {
      files.push_back({given.name, given.path, picture});
    } else if (starts_with(given.path, "PK")) {
      add_arrays(given, files);
    } else {
      refuse(given.path + ": it is not a .npy, .npz, PNG or JPEG file");
    }
  }
  return files;
}

LoadOptions load_options(const Arguments& arguments, const std::vector<InputFile>& files) {
  LoadOptions options = arguments.load;
  const auto add = [&names = options.inputs](const std::string& name) {
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) {
      names.push_back(name);
    }
  };
  for (const InputFile& file : files) add(file.name);
  for (const NamedShape& shape : arguments.load.shapes) add(shape.name);
  return options;
}

size_t input_index(const std::vector<TensorInfo>& inputs, const std::string& name) {
  if (name.empty() && inputs.size() == 1) return 0;
  if (inputs.empty()) refuse("the model takes no inputs");
  std::vector<std::string> names;
  std::string listed;
  for (const TensorInfo& input : inputs) {
    const std::vector<std::string>& aliases = input.aliases;
    if (input.name == name || std::count(aliases.begin(), aliases.end(), name) > 0)
      return names.size();
    listed += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", input.name);
    names.push_back(input.name);
  }
  if (name.empty()) {
    refuse(fmt::format("the model has the inputs {}, so each needs its NAME= before it", listed));
  }
  refuse(fmt::format("the model has no input \"{}\", only {}{}", name, listed,
                     suggestion(name, names)));
}

std::vector<Tensor> given_or_random(const std::vector<TensorInfo>& inputs,
                                    const std::vector<InputFile>& files, const Arguments& arguments,
                                    const std::map<std::string, int64_t>& table_sizes) {
  std::vector<Tensor> tensors(inputs.size());
  const auto vacant_index = [&](const std::string& name) {
    const size_t index = input_index(inputs, name);
    if (tensors[index].allocated()) {
      throw UsageError(fmt::format("the input \"{}\" is given twice", inputs[index].name));
    }
    return index;
  };
  const auto make_up = [&](size_t index, const Shape& shape) {
    const auto table = table_sizes.find(inputs[index].name);
    tensors[index] =
        sample_input(inputs[index], shape, arguments.load.seed.value_or(0) * 1000 + index,
                     table == table_sizes.end() ? 0 : table->second);
  };

  for (const InputFile& file : files) {
    const size_t index = vacant_index(file.name);
    tensors[index] = file.read(inputs[index], arguments.picture);
  }
  for (const auto& [name, shape] : arguments.load.shapes) {
    const size_t index = input_index(inputs, name);
    if (!tensors[index].allocated()) make_up(index, sample_shape({.shape = shape}));
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorInfo& input = inputs[index];
    if (tensors[index].allocated()) continue;
    if (!input.shape) {
      refuse(
          fmt::format("the model does not state the shape of the input \"{}\": give --shape or "
                      "--input",
                      input.name));
    }
    make_up(index, sample_shape(input));
  }
  return tensors;
}

}  // namespace forerun::cli
