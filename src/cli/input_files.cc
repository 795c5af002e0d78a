#include "cli/input_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "cli/inputs/pictures.h"
#include "cli/inputs/sound.h"
#include "cli/inputs/table.h"
#include "cli/inputs/text.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "forerun/npy.h"
#include "forerun/sample.h"
#include "io/bytes.h"
#include "io/zip_reader.h"
#include "platform/mapped_file.h"

namespace forerun::cli {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const std::byte>;
using Kind = InputFile::Kind;

const std::set<std::string> table_extensions = {".csv", ".tsv"};
const std::set<std::string> text_extensions = {".csv", ".tsv", ".txt"};
const std::set<std::string> binary_extensions = {".npy",  ".npz",  ".png", ".jpg", ".jpeg",
                                                 ".jfif", ".webp", ".bmp", ".tif", ".tiff",
                                                 ".wav",  ".flac", ".ogg"};

// Gives the file's bytes to `use`, and names the file in what that throws.
template <class Use>
auto with_bytes(const InputFile& file, const Use& use) {
  std::optional<io::MappedFile> mapped;
  if (!file.content) mapped.emplace(file.path, Error::Kind::usage);
  try {
    return use(mapped ? mapped->bytes() : std::as_bytes(std::span(*file.content)));
  } catch (const Error& error) {
    throw error.within(file.path);
  }
}

std::shared_ptr<const std::string> read_pipe(const std::string& path) {
  std::ifstream pipe(path, std::ios::binary);
  if (!pipe) misuse("{}: cannot read it", path);
  return std::make_shared<std::string>(std::istreambuf_iterator(pipe),
                                       std::istreambuf_iterator<char>());
}

// The arrays of a .npz feed the inputs that they are named for. A lone array may have any name.
void add_arrays(const InputFile& given, std::vector<NamedTensor> arrays,
                std::vector<InputFile>& files) {
  if (arrays.size() > 1 && arrays.back().name == row_names_array) arrays.pop_back();
  const size_t before = files.size();
  for (const auto& [name, array] : arrays) {
    if (!given.name.empty() && arrays.size() > 1 && name != given.name) continue;
    const bool has_own_name = given.name.empty() && arrays.size() > 1;
    files.push_back({has_own_name ? name : given.name, given.path, Kind::array, array});
  }
  if (files.size() == before) {
    misuse("it has no array{}", arrays.empty() ? "s" : " \"" + given.name + "\"");
  }
}

void add_file(InputFile file, std::vector<InputFile>& files) try {
  with_bytes(file, [&](Bytes bytes) {
    const std::string extension = extension_of(file.path);
    if (extension == ".xlsx" || extension == ".ods") misuse("it is a workbook; save it as CSV");
    if (io::ZipReader::recognizes(bytes)) return add_arrays(file, load_npz(bytes), files);
    if (as_text(bytes).starts_with("\x93NUMPY")) {
      file.kind = Kind::array;
      if (file.content) file.array = load_npy(bytes);
    } else if (starts_as_picture(bytes)) {
      file.kind = Kind::picture;
    } else if (starts_as_sound(bytes)) {
      file.kind = Kind::sound;
    } else if (file.content || text_extensions.contains(extension)) {
      file.kind = Kind::text;
    } else {
      misuse("it is not a .npy, .npz, PNG, JPEG, WebP, BMP, TIFF, WAV, .csv or .txt file");
    }
    files.push_back(file);
  });
} catch (const Error& error) {
  files.push_back({.name = file.name, .path = file.path, .problem = error.what()});
}

// The files in and below a folder, by name. Text beside pictures or arrays is taken for notes.
Words files_in(const std::string& folder) {
  Words binary, text, others;
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::end(entry); ++entry) {
    const std::string extension = extension_of(entry->path());
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      (binary_extensions.contains(extension) ? binary
       : text_extensions.contains(extension) ? text
                                             : others)
          .push_back(entry->path());
    }
  }
  if (binary.empty()) binary.swap(text);
  if (binary.empty()) misuse("{}: the folder has no arrays, pictures, sounds or tables", folder);
  others.insert(others.end(), text.begin(), text.end());
  if (!others.empty()) {
    print_note(fmt::format("{}: passing over {} of its files, such as {}", folder, others.size(),
                           std::ranges::min(others)));
  }
  std::ranges::sort(binary);
  return binary;
}

std::vector<Tensor> read_records(const InputFile& file, std::span<const TensorInfo> inputs,
                                 const TextOptions& options) {
  return with_bytes(file, [&](Bytes bytes) -> std::vector<Tensor> {
    const std::string text = decode_text(bytes, options.encoding);
    if (inputs.size() != 1 || inputs[0].dtype != DType::string || !options.columns.empty() ||
        options.header || table_extensions.contains(extension_of(file.path))) {
      return read_table(text, inputs, options);
    }
    const Words lines = split_lines(text);
    if (lines.empty()) misuse("it has no text");
    return {shaped_for(Tensor::of<std::string>({std::ssize(lines), 1}, lines), inputs[0])};
  });
}

}  // namespace

Tensor InputFile::read(const TensorInfo& input, const PictureOptions& options) const {
  if (array.allocated()) return array;
  if (kind == Kind::unusable) refuse(problem);
  if (kind == Kind::array) return load_npy(path);
  if (kind == Kind::text) return read_records(*this, {&input, 1}, {})[0];
  return with_bytes(*this, [&](Bytes bytes) {
    return kind == Kind::picture ? read_picture(bytes, input, options)
                                 : read_sound(bytes, input, rate, path);
  });
}

std::vector<InputFile> find_input_files(const Arguments& arguments) {
  std::vector<InputFile> files;
  for (const auto& [name, path] : arguments.inputs) {
    InputFile file{.name = name, .path = path, .rate = arguments.rate};
    std::error_code ignored;
    if (path == "-" || path == "/dev/stdin" || fs::is_fifo(path, ignored)) {
      file.content = read_pipe(path == "-" ? "/dev/stdin" : path);
    }
    for (const std::string& each : io::is_folder(path) ? files_in(path) : Words{path}) {
      file.path = each;
      add_file(file, files);
    }
  }
  if (files.size() == 1 && files[0].kind == Kind::unusable) refuse(files[0].problem);
  return files;
}

void drop_ignored(std::vector<InputFile>& files, const Model& model) {
  std::erase_if(files, [&](const InputFile& file) {
    return std::ranges::count(model.ignored_inputs(), file.name) > 0;
  });
}

std::vector<InputFile> read_text_files(const std::vector<InputFile>& files,
                                       const std::vector<TensorInfo>& inputs,
                                       const TextOptions& options) {
  // A table without a name feeds all the inputs that no other file is named for.
  std::vector<TensorInfo> unnamed = inputs;
  for (const InputFile& file : files) {
    if (file.name.empty() || inputs.size() == 1) continue;
    const std::string& name = inputs[input_index(inputs, file.name)].name;
    std::erase_if(unnamed, [&](const TensorInfo& input) { return input.name == name; });
  }
  std::vector<InputFile> result;
  for (const InputFile& file : files) {
    const bool is_text =
        file.kind == Kind::text ||
        (file.kind == Kind::unusable && text_extensions.contains(extension_of(file.path)));
    if (!is_text) {
      result.push_back(file);
      continue;
    }
    const std::span<const TensorInfo> fed =
        file.name.empty() && !unnamed.empty()
            ? std::span<const TensorInfo>(unnamed)
            : std::span(&inputs[input_index(inputs, file.name)], 1);
    try {
      if (file.kind == Kind::unusable) refuse(file.problem);
      const std::vector<Tensor> tensors = read_records(file, fed, options);
      for (size_t index = 0; index < fed.size(); ++index) {
        result.push_back({fed[index].name, file.path, Kind::records, tensors[index]});
      }
    } catch (const Error& error) {
      for (const TensorInfo& input : fed) {
        result.push_back({.name = input.name, .path = file.path, .problem = error.what()});
      }
    }
  }
  return result;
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

  for (const InputFile& file : read_text_files(files, inputs, arguments.text)) {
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
