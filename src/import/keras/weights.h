// Reads the weights in an HDF5 file, and hands them out to the layers of a model.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/keras/architecture.h"
#include "import/keras/generations.h"
#include "io/hdf5/file.h"

namespace forerun::import::keras {

// The weights of one of a model's own layers, those of all the layers within it included.
struct WeightGroup {
  std::string layer;
  std::vector<std::string> names;
  std::vector<Tensor> arrays;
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

  void assign(SavedLayer& model, const Generation& generation) const;

 private:
  void read(const io::Hdf5Object& group, const std::string& path, int depth, size_t& budget);

  std::map<std::string, std::vector<Tensor>> folders_;
};

}  // namespace forerun::import::keras
