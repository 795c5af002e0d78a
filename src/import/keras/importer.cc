#include "import/keras/importer.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "import/keras/layer_table.h"
#include "import/keras/translation.h"
#include "import/keras/weights.h"
#include "import/tensorflow/checkpoint.h"
#include "io/bytes.h"
#include "io/zip_reader.h"
#include "platform/model_files.h"

namespace forerun::import::keras {
namespace {

constexpr const char* config_member = "config.json";
constexpr const char* metadata_member = "metadata.json";
constexpr const char* weights_member = "model.weights.h5";

bool is_architecture_json(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes);
  const size_t start = text.find_first_not_of("\xEF\xBB\xBF \t\r\n\"");
  return start != std::string_view::npos && text[start] == '{' &&
         text.find("class_name") != std::string_view::npos;
}

// What the files of a model hold.
struct Contents {
  std::string container;
  Config architecture;
  Provenance provenance;
  std::optional<ListedWeights> listed;
  std::optional<FolderWeights> folders;
  std::optional<tensorflow::Checkpoint> checkpoint;
  Metadata metadata;

  void read_weights(const io::Hdf5Object& root) {
    if (root.contains("model_weights")) {
      listed.emplace(root.open("model_weights"));
    } else if (ListedWeights::are_in(root)) {
      listed.emplace(root);
    } else if (FolderWeights::are_in(root)) {
      folders.emplace(root);
    } else {
      invalid("the HDF5 file holds neither a Keras model nor Keras weights");
    }
  }
};

// A .keras archive, zipped or as a folder.
class Archive {
 public:
  Archive(std::span<const std::byte> bytes, io::ModelFiles& files) : files_(&files) {
    if (!bytes.empty()) zip_.emplace(bytes);
  }

  bool contains(const std::string& name) const {
    return zip_ ? zip_->contains(name) : files_->has(name);
  }

  io::FileBytes read(const std::string& name) const {
    if (!contains(name)) invalid("the archive has no {}, so it is not a whole Keras model", name);
    if (!zip_) {
      const auto file = files_->open_fixed(name);
      return {file->bytes(), file};
    }
    const io::ZipMember member = zip_->read(name);
    return {member.bytes, member.owner};
  }

 private:
  io::ModelFiles* files_;
  std::optional<io::ZipReader> zip_;
};

// `owner` keeps the bytes of a zipped archive valid.
void read_archived_weights(const Archive& archive, const std::shared_ptr<const void>& owner,
                           Contents& contents) {
  io::FileBytes content = archive.read(weights_member);
  if (!content.owner) content.owner = owner;
  contents.read_weights(io::Hdf5File(content).root());
  if (!contents.folders) return;
  contents.folders->read_asset = [archive, owner](const std::string& name) {
    return archive.contains(name) ? std::optional(std::string(as_text(archive.read(name).bytes)))
                                  : std::nullopt;
  };
}

std::string as_json_list(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted;
  for (const std::string& text : texts) {
    std::string& escaped = quoted.emplace_back("\"");
    for (const char letter : text) {
      if (letter == '"' || letter == '\\') escaped += '\\';
      escaped += letter;
    }
    escaped += '"';
  }
  return "[" + joined(quoted, ", ") + "]";
}

void add_texts(const Config& entries, Metadata& metadata) {
  for (const Config& entry : entries.items()) {
    if (entry.is(Config::string) && entry.key() != "class_name") {
      metadata.emplace_back(entry.key(), entry.text());
    }
  }
}

void read_hdf5(const Source& source, Contents& contents) {
  const io::Hdf5File file({source.bytes});
  const io::Hdf5Object root = file.root();
  const std::string architecture = root.text("model_config");
  if (architecture.empty() || source.options.weights.empty()) contents.read_weights(root);
  if (architecture.empty()) {
    misuse(
        "the file holds only weights, and needs its architecture: open the JSON that "
        "model.to_json() writes, and give this file with --weights");
  }
  contents.container = "HDF5";
  contents.architecture = Config::parse(architecture);
  contents.provenance = {root.text("keras_version"), root.text("backend")};
  // Users keep their classes' names in attributes of their own.
  for (const std::string& name : root.text_attributes()) {
    if (name.ends_with("_config") || name.starts_with("layer_names")) continue;
    const std::vector<std::string> texts = root.strings(name).value_or(std::vector<std::string>());
    contents.metadata.emplace_back(name, texts.size() == 1 ? texts[0] : as_json_list(texts));
  }
}

void read_archive(const Source& source, Contents& contents) {
  const Archive archive(source.bytes, *source.files);
  contents.container = "archive";
  contents.architecture = Config::parse(as_text(archive.read(config_member).bytes));
  if (archive.contains(metadata_member)) {
    const Config metadata = Config::parse(as_text(archive.read(metadata_member).bytes));
    contents.provenance.version = metadata["keras_version"].text("");
    add_texts(metadata, contents.metadata);
  }
  if (source.options.weights.empty()) read_archived_weights(archive, nullptr, contents);
}

void read_json(const Source& source, Contents& contents) {
  Config root = Config::parse(as_text(source.bytes));
  // json.dump(model.to_json(), file) writes the JSON as a string.
  if (root.is(Config::string)) root = Config::parse(root.text());
  contents.container = "JSON";
  add_texts(root, contents.metadata);
  contents.provenance.version = root["keras_version"].text("");
  contents.provenance.backend = root["backend"].text("");
  contents.architecture = std::move(root);
}

void read_weights_file(const Source& source, Contents& contents) {
  const std::string& path = source.options.weights;
  std::error_code ignored;
  if (path.ends_with(".index") || (!std::filesystem::exists(path, ignored) &&
                                   std::filesystem::exists(path + ".index", ignored))) {
    contents.checkpoint.emplace(tensorflow::Checkpoint::named(*source.files, path));
    return;
  }
  const auto file = source.files->open_given(path);
  try {
    const io::FileBytes content{file->bytes(), file};
    if (io::ZipReader::recognizes(content.bytes)) {
      return read_archived_weights(Archive(content.bytes, *source.files), file, contents);
    }
    if (!io::Hdf5File::recognizes(content.bytes)) {
      invalid("expected Keras weights, in an HDF5 file, a .keras archive or a checkpoint");
    }
    contents.read_weights(io::Hdf5File(content).root());
  } catch (const Error& error) {
    throw error.within(path);
  }
}

bool recognizes(const Source& source) {
  if (source.bytes.empty()) {
    return io::is_folder(source.path) && source.files->has(config_member) &&
           source.files->has(weights_member);
  }
  if (io::ZipReader::recognizes(source.bytes)) {
    // Keras writes its two JSON members first. Other tools may not, but the directory comes last.
    constexpr size_t edge = 1 << 16;
    const std::string_view text = as_text(source.bytes);
    const std::string_view end = text.substr(text.size() - std::min(text.size(), edge));
    return text.substr(0, edge).find(config_member) != std::string_view::npos ||
           end.find(config_member) != std::string_view::npos;
  }
  return io::Hdf5File::recognizes(source.bytes) || is_architecture_json(source.bytes);
}

ImportedModel import_model(const Source& source) {
  Contents contents;
  if (source.bytes.empty() || io::ZipReader::recognizes(source.bytes)) {
    read_archive(source, contents);
  } else if (io::Hdf5File::recognizes(source.bytes)) {
    read_hdf5(source, contents);
  } else {
    read_json(source, contents);
  }
  if (!source.options.weights.empty()) read_weights_file(source, contents);

  const Generation generation =
      Generation::of(contents.architecture, contents.provenance,
                     contents.listed ? contents.listed->provenance() : contents.provenance);
  SavedLayer model = read_architecture(std::move(contents.architecture), generation);
  if (contents.listed) {
    contents.listed->assign(model);
  } else if (contents.folders) {
    contents.folders->assign(model, generation);
  } else if (contents.checkpoint) {
    assign_from(*contents.checkpoint, model);
  } else if (needs_weights(model)) {
    misuse("the file holds only an architecture; give its weights with --weights FILE");
  }

  Translator translator(source);
  translate(model, translator);
  contents.metadata.emplace_back("name", model.name);
  translator.set_metadata(std::move(contents.metadata));
  const std::string& version = contents.provenance.version;
  return translator.finish(
      fmt::format("Keras {} {}",
                  version.empty() ? std::to_string(generation.major_version) : version,
                  contents.container),
      export_advice);
}

}  // namespace

ImportedModel import_with_named_weights(const Source& source, Config topology,
                                        const std::vector<StoredWeight>& weights,
                                        const std::string& format) {
  Provenance provenance{std::string(topology["keras_version"].text("")), "tensorflow"};
  // The layers of TensorFlow.js itself are modelled on those of Keras 2.2.
  if (provenance.version.starts_with("tfjs")) provenance.version = "2.2.4-tf";
  if (topology.has("model_config")) topology = topology.take("model_config");

  const Generation generation = Generation::of(topology, provenance, provenance);
  SavedLayer model = read_architecture(std::move(topology), generation);
  assign_by_name(weights, model);
  Translator translator(source);
  translate(model, translator);
  return translator.finish(format);
}

const Importer importer = {"Keras", recognizes, import_model, layer_names};

}  // namespace forerun::import::keras
