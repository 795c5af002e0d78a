// Hands out the variables of a TensorFlow checkpoint, which Keras 2's `save_weights` writes.
#include <algorithm>

#include "core/fail.h"
#include "import/keras/weights.h"
#include "import/tensorflow/checkpoint.h"

namespace forerun::import::keras {
namespace {

// A checkpoint is a graph of Python's objects, joined by the names of their attributes.
class CheckpointAssignment {
 public:
  explicit CheckpointAssignment(tensorflow::Checkpoint& checkpoint)
      : checkpoint_(checkpoint), objects_(checkpoint.objects()) {}

  // tf.train.Checkpoint(model=...) has the model one level down.
  size_t find_model() const {
    if (objects_.empty()) unsupported("the checkpoint is TensorFlow 1's, and not of a Keras model");
    if (child(0, "layer-0")) return 0;
    std::vector<size_t> models;
    for (const auto& [name, object] : objects_[0].children) {
      if (child(object, "layer-0")) models.push_back(object);
    }
    if (models.size() != 1) {
      invalid("the checkpoint holds {} Sequential or functional models, expected 1", models.size());
    }
    return models[0];
  }

  void fill(SavedLayer& layer, size_t object) {
    if (layer.role == SavedLayer::model) return fill_model(layer, object);
    if (layer.role == SavedLayer::custom) {
      layer.weights_error.emplace(
          Error::Kind::unsupported,
          "a checkpoint does not record the order of a custom layer's weights");
      return;
    }
    add_variables(layer, object, "");
    for (const auto& [name, part] : objects_[object].children) {
      const bool is_projection = name.starts_with('_') && name.ends_with("_dense");
      if (is_projection) add_variables(layer, part, name.substr(1, name.size() - 7));
      if (name == "cell" && layer.children.empty()) add_variables(layer, part, name);
    }
    sort_by_role(layer.weights);
    for (size_t index = 0; SavedLayer & within : layer.children) {
      const auto cells = child(object, "cells");
      const auto found =
          cells ? child(*cells, std::to_string(index++)) : child(object, within.folder);
      if (found) fill(within, *found);
    }
  }

 private:
  std::optional<size_t> child(size_t object, const std::string& name) const {
    if (object >= objects_.size()) return std::nullopt;
    for (const auto& [attribute, found] : objects_[object].children) {
      if (attribute == name && found < objects_.size()) return found;
    }
    return std::nullopt;
  }

  void add_variables(SavedLayer& layer, size_t object, const std::string& part) {
    if (object >= objects_.size()) return;
    for (const auto& [name, variable] : objects_[object].children) {
      if (variable >= objects_.size() || objects_[variable].value_key.empty()) continue;
      layer.weights.push_back(
          {part + "/" + name, checkpoint_.tensor(objects_[variable].value_key)});
    }
  }

  // The layers that have weights are numbered. Custom ones count if the numbers say so.
  void fill_model(SavedLayer& model, size_t object) {
    std::vector<size_t> stored;
    while (const auto next = child(object, fmt::format("layer_with_weights-{}", stored.size()))) {
      stored.push_back(*next);
    }
    const auto known = static_cast<size_t>(std::ranges::count_if(model.children, needs_weights));
    std::vector<SavedLayer*> layers;
    for (SavedLayer& layer : model.children) {
      if (needs_weights(layer) || (layer.role == SavedLayer::custom && stored.size() > known)) {
        layers.push_back(&layer);
      }
    }
    if (layers.size() != stored.size()) {
      invalid("the weights are for {} layers, and the architecture has {} layers with weights",
              stored.size(), known);
    }
    for (size_t index = 0; index < layers.size(); ++index) fill(*layers[index], stored[index]);
  }

  tensorflow::Checkpoint& checkpoint_;
  std::vector<tensorflow::CheckpointObject> objects_;
};

}  // namespace

void assign_from(tensorflow::Checkpoint& checkpoint, SavedLayer& model) {
  CheckpointAssignment assignment(checkpoint);
  assignment.fill(model, assignment.find_model());
}

}  // namespace forerun::import::keras
