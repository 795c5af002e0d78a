// Hands out weights that come with names and in no order.
#include <algorithm>

#include "core/fail.h"
#include "import/keras/layer_table.h"
#include "import/keras/weights.h"

namespace forerun::import::keras {
namespace {

using Name = std::string_view;

// The parts of an attention layer, and the weights of any layer, in the order that Keras makes
// them.
constexpr Name parts[] = {"query", "key", "gate", "value", "attention_output", "output"};
constexpr Name roles[] = {
    "embeddings",
    "depthwise_kernel",
    "pointwise_kernel",
    "kernel",
    "recurrent_kernel",
    "bias",
    "gamma",
    "beta",
    "scale",
    "mean",
    "variance",
    "count",
    "moving_mean",
    "moving_variance",
};

// Takes the last part off a path. TensorFlow may have added "_1" or ":0" to it.
Name take_last(Name& path) {
  const size_t slash = path.rfind('/');
  const Name last = path.substr(slash + 1);
  path = path.substr(0, slash == Name::npos ? 0 : slash);
  return last.substr(0, last.find_last_not_of("_:0123456789") + 1);
}

std::pair<ptrdiff_t, ptrdiff_t> place_of(const StoredWeight& weight) {
  Name path = weight.name;
  const Name role = take_last(path), part = take_last(path);
  return {std::ranges::find(parts, part) - parts, std::ranges::find(roles, role) - roles};
}

bool is_on_path(const std::string& name, const std::string& path) {
  return ("/" + path).find("/" + name + "/") != std::string::npos;
}

// How much of a weight's path a layer accounts for, with the models around it and the layers
// within.
struct Claim {
  SavedLayer* layer;
  size_t letters;
};

bool holds_weights(const SavedLayer& layer) {
  return layer.role == SavedLayer::custom || needs_weights(layer);
}

bool is_toolkit_wrapper(const SavedLayer& layer) {
  return layer.class_name.starts_with("Prune") || layer.class_name.starts_with("Quantize");
}

// The half of a Bidirectional, or the cell of a stack, that a path leads through.
SavedLayer* child_on_path(SavedLayer& layer, const std::string& path) {
  for (SavedLayer& child : layer.children) {
    const std::string side = child.folder.substr(0, child.folder.find("layer"));
    const bool is_half = layer.class_name == "Bidirectional";
    if (is_half ? ("/" + path).find("/" + side) != std::string::npos
                : is_on_path(child.name, path)) {
      return &child;
    }
  }
  const bool only_wraps = layer.kind == nullptr || layer.kind->weights(layer.config).trained == 0;
  return layer.children.size() == 1 && only_wraps ? layer.children.data() : nullptr;
}

void gather_claims(SavedLayer& layer, const std::string& path, size_t letters, bool is_named,
                   std::vector<Claim>& claims) {
  if (is_on_path(layer.name, path)) {
    letters += layer.name.size();
    is_named = layer.role != SavedLayer::model;
  }
  if (layer.role == SavedLayer::model) {
    for (SavedLayer& child : layer.children) gather_claims(child, path, letters, false, claims);
    return;
  }
  if (layer.class_name == "Bidirectional" && !is_named) return;
  const bool is_own = is_named && is_toolkit_wrapper(layer) && is_auxiliary({path});
  if (SavedLayer* child = is_own ? nullptr : child_on_path(layer, path)) {
    gather_claims(*child, path, letters, is_named, claims);
  } else if (is_named && holds_weights(layer)) {
    claims.push_back({&layer, letters});
  }
}

void sort_all_by_role(SavedLayer& layer) {
  if (layer.role != SavedLayer::custom) sort_by_role(layer.weights);
  for (SavedLayer& child : layer.children) sort_all_by_role(child);
}

}  // namespace

Name role_of(const StoredWeight& weight) {
  Name path = weight.name;
  return take_last(path);
}

bool is_auxiliary(const StoredWeight& weight) {
  const Name role = role_of(weight);
  return role.starts_with("lora_") || role.ends_with("_min") || role.ends_with("_max") ||
         role == "mask" || role == "threshold" || role == "pruning_step" ||
         role == "optimizer_step" || role == "kernel_scale" || role == "embeddings_scale";
}

bool needs_weights(const SavedLayer& layer) {
  return (layer.kind != nullptr && layer.kind->weights(layer.config).total() > 0) ||
         std::ranges::any_of(layer.children, needs_weights);
}

void sort_by_role(std::vector<StoredWeight>& weights) {
  std::ranges::stable_sort(weights, {}, place_of);
}

// A layer that is part of several models has a copy in each, and all of them get its weights.
void assign_by_name(const std::vector<StoredWeight>& weights, SavedLayer& model) {
  for (const StoredWeight& weight : weights) {
    std::vector<Claim> claims;
    gather_claims(model, weight.name, 0, false, claims);
    if (claims.empty()) invalid(R"(the weight "{}" belongs to no layer)", weight.name);
    const size_t best = std::ranges::max(claims, {}, &Claim::letters).letters;
    for (const Claim& claim : claims) {
      if (claim.letters == best) claim.layer->weights.push_back(weight);
    }
  }
  sort_all_by_role(model);
}

}  // namespace forerun::import::keras
