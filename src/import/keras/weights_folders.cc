#include <algorithm>
#include <set>

#include "core/fail.h"
#include "import/keras/layer_table.h"
#include "import/keras/weights.h"

namespace forerun::import::keras {
namespace {

using Folders = std::map<std::string, FolderWeights::Folder>;

// The parts of a layer whose weights count as its own, in the order of an .h5 file.
constexpr const char* own_parts[] = {
    "", "/cell", "/query_dense", "/key_dense", "/gate_dense", "/value_dense", "/output_dense",
};

constexpr std::string_view old_layers_folder = "_layer_checkpoint_dependencies";

// Windows puts backslashes into names, and some versions use an attribute's private name.
std::string canonical_folder(std::string_view name) {
  std::string path;
  while (!name.empty()) {
    std::string_view part = name.substr(0, name.find('\\'));
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    if (part == old_layers_folder) part = "layers";
    if (part.starts_with('_')) part.remove_prefix(1);
    path.append("/").append(part);
  }
  return path;
}

// A FeatureSpace has preprocessors.
bool holds_layers(std::string_view folder) {
  return folder.starts_with("/layers") || folder.starts_with("/preprocessors");
}

FolderWeights::Folder read_variables(const io::Hdf5Object& group) {
  FolderWeights::Folder folder;
  try {
    folder.layer_name = group.text("name");
    for (std::string number = "0"; group.contains(number);
         number = std::to_string(folder.weights.size())) {
      folder.weights.push_back({number, group.open(number).array()});
    }
    if (group.contains("idf_weights")) folder.idf_weights = group.open("idf_weights").array();
  } catch (const Error& error) {
    folder.damage = error;
  }
  return folder;
}

class FolderAssignment {
 public:
  FolderAssignment(const FolderWeights& file, const Folders& folders, const Generation& generation)
      : file_(file),
        folders_(folders),
        counts_repeats_(generation.since(3) || !generation.since(2, 14)),
        counts_weighted_twice_(generation.since(2, 12) && !generation.since(2, 14)) {}

  void fill(SavedLayer& layer, const std::string& path) {
    try {
      layer.weights = own_weights(path, layer.role != SavedLayer::custom);
      if (layer.role == SavedLayer::custom) {
        std::ranges::copy(in_order_of_making(layers_within(path)),
                          std::back_inserter(layer.weights));
      }
    } catch (const Error& error) {
      layer.weights_error = error;
    }
    if (layer.class_name.ends_with("Lookup") || layer.class_name == "TextVectorization") {
      layer.vocabulary = vocabulary_at(path);
      if (folders_.contains(path)) layer.idf_weights = folders_.at(path).idf_weights;
    }
    std::map<std::string, Tally> tallies;
    for (const SavedLayer& child : layer.children) {
      if (!child.is_operation) ++tallies[child.class_name].total;
    }
    const std::string list = path + (layer.role == SavedLayer::model ? "/layers/" : "/cells/");
    for (SavedLayer& child : layer.children) {
      if (!child.folder.empty()) {
        fill(child, path + "/" + child.folder);
      } else if (!child.is_operation) {
        fill_listed(child, list + snake_case(child.class_name), tallies[child.class_name]);
      }
    }
  }

 private:
  // The folders of the layers of one class in one model.
  struct Tally {
    int next = 0;
    int total = 0;
  };

  // A layer that is part of several models is stored with the first. In the others it leaves a gap
  // in the numbers, or in some versions takes no number. Keras 2.12 and 2.13 also leave a gap after
  // each layer that has weights: "dense", "dense_2", "dense_4".
  void fill_listed(SavedLayer& layer, const std::string& stem, Tally& tally) {
    const auto folder = [&](int number) {
      return number == 0 ? stem : fmt::format("{}_{}", stem, number);
    };
    const auto [first, is_new] = seen_.try_emplace(layer.class_name + " " + layer.name, &layer);
    if (!is_new && !holds_anything(folder(counts_repeats_ ? tally.next : tally.total - 1))) {
      counts_repeats_ ? ++tally.next : --tally.total;
      copy_weights(*first->second, layer);
    } else {
      first->second = &layer;
      fill(layer, folder(tally.next++));
    }
    if (counts_weighted_twice_ && has_weights(layer) && !holds_anything(folder(tally.next))) {
      ++tally.next;
    }
  }

  std::vector<StoredWeight> own_weights(const std::string& path, bool with_parts) const {
    std::vector<StoredWeight> weights;
    for (const char* part : std::span(own_parts).first(with_parts ? std::size(own_parts) : 1)) {
      const auto found = folders_.find(path + part);
      if (found == folders_.end()) continue;
      if (found->second.damage) throw Error(*found->second.damage);
      std::ranges::copy(found->second.weights, std::back_inserter(weights));
    }
    return weights;
  }

  // Only the archive knows the layers within a custom one.
  std::vector<InnerLayer> layers_within(const std::string& path) const {
    std::vector<InnerLayer> layers;
    std::set<std::string> taken;
    for (auto at = folders_.lower_bound(path + "/");
         at != folders_.end() && at->first.starts_with(path + "/"); ++at) {
      std::string folder = at->first;
      const size_t slash = folder.rfind('/');
      const bool is_part =
          slash > path.size() && is_part_of_layer(folder.substr(0, slash), folder.substr(slash));
      if (is_part) folder.resize(slash);
      if (!taken.insert(folder).second) continue;
      const auto named = folders_.find(folder);
      InnerLayer layer{named != folders_.end() ? named->second.layer_name : "",
                       own_weights(folder, is_part_of_layer(folder, "/cell") ||
                                               is_part_of_layer(folder, "/query_dense"))};
      if (layer.name.empty()) layer.name = folder.substr(path.size() + 1);
      if (!layer.weights.empty()) layers.push_back(std::move(layer));
    }
    return layers;
  }

  // Whether `part` is the cell of a recurrent layer, or a projection of an attention layer.
  bool is_part_of_layer(const std::string& folder, const std::string& part) const {
    return folders_.contains(folder + part) && std::ranges::count(own_parts, part) > 0 &&
           (part == "/cell" || folders_.contains(folder + "/query_dense"));
  }

  std::optional<std::string> vocabulary_at(std::string path) const {
    if (!file_.read_asset) return std::nullopt;
    if (auto text = file_.read_asset("assets" + path + "/vocabulary.txt")) return text;
    for (size_t at = 0; (at = path.find("/layers/", at)) != std::string::npos;) {
      path.replace(at + 1, 6, old_layers_folder);
    }
    return file_.read_asset("assets" + path + "/vocabulary.txt");
  }

  static bool has_weights(const SavedLayer& layer) {
    return !layer.weights.empty() || layer.weights_error ||
           std::any_of(layer.children.begin(), layer.children.end(), has_weights);
  }

  bool holds_anything(const std::string& path) const {
    for (auto at = folders_.lower_bound(path); at != folders_.end() && at->first.starts_with(path);
         ++at) {
      const bool is_within = at->first.size() == path.size() || at->first[path.size()] == '/';
      if (is_within && (!at->second.weights.empty() || at->second.damage)) return true;
    }
    return false;
  }

  static void copy_weights(const SavedLayer& from, SavedLayer& to) {
    to.weights = from.weights;
    to.weights_error = from.weights_error;
    to.vocabulary = from.vocabulary;
    to.idf_weights = from.idf_weights;
    for (size_t index = 0; index < std::min(from.children.size(), to.children.size()); ++index) {
      copy_weights(from.children[index], to.children[index]);
    }
  }

  const FolderWeights& file_;
  const Folders& folders_;
  bool counts_repeats_;
  bool counts_weighted_twice_;
  std::map<std::string, const SavedLayer*> seen_;
};

}  // namespace

bool FolderWeights::are_in(const io::Hdf5Object& root) {
  const std::vector<std::string> members = root.members();
  return std::any_of(members.begin(), members.end(), [](const std::string& name) {
    return name == "vars" || holds_layers(canonical_folder(name));
  });
}

FolderWeights::FolderWeights(const io::Hdf5Object& root) {
  size_t budget = size_t{1} << 18;
  read(root, "", 0, budget);
}

// Links can make a cycle, so the depth and the number of groups are bounded.
void FolderWeights::read(const io::Hdf5Object& group, const std::string& path, int depth,
                         size_t& budget) {
  constexpr int deepest = 200;
  if (depth == deepest || --budget == 0) {
    fail(Error::Kind::limit, "the groups in the weights file are too many or too deep");
  }
  for (const std::string& name : group.members()) {
    const std::string folder = canonical_folder(name);
    if (depth == 0 && !holds_layers(folder)) continue;  // The optimizer and metrics.
    const io::Hdf5Object member = group.open(name);
    if (!member.is_group()) continue;
    if (name != "vars") {
      read(member, path + folder, depth + 1, budget);
      continue;
    }
    folders_[path] = read_variables(member);
  }
}

void FolderWeights::assign(SavedLayer& model, const Generation& generation) const {
  FolderAssignment(*this, folders_, generation).fill(model, "");
}

}  // namespace forerun::import::keras
