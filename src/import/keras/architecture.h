// A Keras model as a tree of layers, in one form for all generations of the format.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "forerun/error.h"
#include "forerun/tensor.h"
#include "import/keras/config.h"

namespace forerun::import::keras {

struct Generation;
struct LayerKind;

// One output of one call of a layer in the same model.
struct Reference {
  size_t layer = 0;
  size_t call = 0;
  size_t output = 0;
};

// An input or an output of a model.
struct Port : Reference {
  std::string key;  // If the model takes or gives a dictionary.
};

// What a layer is called with. The tensors among the arguments are indices into `sources`.
struct Arguments {
  Config positional{Config::list};
  Config keywords{Config::dict};
  std::vector<Reference> sources;
  // Whether the first argument is a list even where the layer was called on one tensor.
  bool lists_lone_input = false;
  // What the call fixes, if `predict` heeds that in the version that saved it.
  std::optional<bool> training;
};

struct StoredWeight {
  std::string name;  // The file's, which may be a path or only a number.
  Tensor array;      // In the file's number type.
};

struct SavedLayer {
  enum Role : uint8_t {
    computing,         // One that `kind` lowers.
    custom,            // A class that is not part of Keras, or a layer with an `error`.
    input,             // InputLayer
    model,             // `children` are its layers. A Sequential is wired as a functional model.
    time_distributed,  // Its one child is applied to each step.
  };

  std::string name;
  std::string class_name;  // As in the file.
  Role role = computing;
  const LayerKind* kind = nullptr;
  bool is_operation = false;  // A `keras.ops` node, which Keras does not count as a layer.
  Config config;              // In today's terms: see generations.h.
  // What it computes in, and converts its floats to. Without it, that follows from its inputs.
  std::optional<DType> float_type;
  // Why its config cannot be read, which matters only if the layer is needed.
  std::optional<Error> error;

  // The layers of a model, or else those that this one wraps, owns as cells or has for activation.
  std::vector<SavedLayer> children;
  // Where a .keras archive keeps the weights, from the parent's folder. Empty in a model's layers.
  std::string folder;

  std::vector<Arguments> calls;  // Within the parent model.
  std::vector<Port> inputs, outputs;

  // Its own weights, or why they are not to be had, which matters only if the layer is needed.
  std::vector<StoredWeight> weights;
  std::optional<Error> weights_error;
  // What a .keras archive keeps for a lookup layer beside its config.
  std::optional<std::string> vocabulary;
  Tensor idf_weights;
};

// `root` is the whole of `model_config`, of config.json, or of what `to_json` writes.
SavedLayer read_architecture(Config root, const Generation& generation);

}  // namespace forerun::import::keras
