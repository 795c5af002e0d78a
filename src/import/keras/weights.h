// Reads the weights in an HDF5 file, and hands them out to the layers of a model.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/keras/architecture.h"
#include "import/keras/generations.h"
#include "io/hdf5/file.h"

namespace forerun::import::tensorflow {
class Checkpoint;
}

namespace forerun::import::keras {

// The weights of one of a model's own layers, those of all the layers within it included.
struct WeightGroup {
  std::string layer;
  std::vector<std::string> names;
  std::vector<StoredWeight> weights;
  std::optional<Error> damage;
};

// The layout of .h5 models, and of weights files up to Keras 2: a list of layers, each with a
// list of weights.
class ListedWeights {
 public:
  static bool are_in(const io::Hdf5Object& group);
  explicit ListedWeights(const io::Hdf5Object& group);

  const Provenance& provenance() const { return provenance_; }
  void assign(SavedLayer& model) const;

 private:
  Provenance provenance_;
  std::vector<WeightGroup> groups_;
};

// The layout of .keras archives and .weights.h5 files: a folder for each layer, which is named
// after its class and holds numbered arrays.
class FolderWeights {
 public:
  static bool are_in(const io::Hdf5Object& root);
  explicit FolderWeights(const io::Hdf5Object& root);

  // Gives a member of the archive that the weights lie in, if there is one of that name.
  std::function<std::optional<std::string>(const std::string&)> read_asset;

  void assign(SavedLayer& model, const Generation& generation) const;

  struct Folder {
    std::string layer_name;  // Only recent versions store it.
    std::vector<StoredWeight> weights;
    Tensor idf_weights;
    std::optional<Error> damage;
  };

 private:
  void read(const io::Hdf5Object& group, const std::string& path, int depth, size_t& budget);

  std::map<std::string, Folder> folders_;
};

// A layer within a custom one. It has weights.
struct InnerLayer {
  std::string name;  // Its own, or else its folder's.
  std::vector<StoredWeight> weights;
};
// Throws where the order is open and two of the layers could be mistaken for each other.
std::vector<StoredWeight> in_order_of_making(const std::vector<InnerLayer>& layers);

void assign_from(tensorflow::Checkpoint& checkpoint, SavedLayer& model);

// The last part of a weight's name, without what TensorFlow adds to it: "kernel".
std::string_view role_of(const StoredWeight& weight);
// Whether it is one that LoRA, pruning or quantisation adds to a layer.
bool is_auxiliary(const StoredWeight& weight);

// Gives each weight to the layer that its name is a path through: "encoder/dense/kernel".
void assign_by_name(const std::vector<StoredWeight>& weights, SavedLayer& model);
// Puts the weights of one of Keras's own layers into the order in which it makes them.
void sort_by_role(std::vector<StoredWeight>& weights);
// Whether the config of the layer, or of one within it, calls for weights.
bool needs_weights(const SavedLayer& layer);

}  // namespace forerun::import::keras
