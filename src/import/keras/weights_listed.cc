#include <algorithm>
#include <set>

#include "core/fail.h"
#include "import/keras/layer_table.h"
#include "import/keras/weights.h"

namespace forerun::import::keras {
namespace {

using Names = std::vector<std::string>;

// A long list is split over the attributes `name`0, `name`1 and so on.
Names read_names(const io::Hdf5Object& group, const std::string& name) {
  if (auto whole = group.strings(name)) return std::move(*whole);
  Names names;
  for (int index = 0; const auto part = group.strings(name + std::to_string(index)); ++index) {
    names.insert(names.end(), part->begin(), part->end());
  }
  return names;
}

// The first files have no lists, and members called `stem`0, `stem`1 and so on.
Names numbered_members(const io::Hdf5Object& group, const std::string& stem) {
  Names names;
  while (group.contains(stem + std::to_string(names.size()))) {
    names.push_back(stem + std::to_string(names.size()));
  }
  return names;
}

WeightGroup read_group(const io::Hdf5Object& parent, const std::string& layer, bool numbered) {
  WeightGroup weights{layer};
  try {
    const io::Hdf5Object group = parent.open(layer);
    weights.names =
        numbered ? numbered_members(group, "param_") : read_names(group, "weight_names");
    for (const std::string& name : weights.names) {
      weights.weights.push_back({name, group.open(name).array()});
    }
  } catch (const Error& error) {
    weights.damage = error;
  }
  return weights;
}

// A place for one array.
struct Slot {
  SavedLayer* layer;
  bool trainable;
  bool statistic;
};
using Slots = std::vector<Slot>;

// Lists the places in a layer and in those within it, layer by layer. The config does not say how
// many weights a custom layer has, so these are counted by their names.
void list_slots(SavedLayer& layer, bool trainable, const Names& names, Slots& slots) {
  trainable = trainable && layer.config["trainable"].flag(true);
  WeightCount count;
  if (layer.role == SavedLayer::computing) {
    count = layer.kind->weights(layer.config);
    count.trained *= arrays_per_weight(layer);
  } else if (layer.role == SavedLayer::custom) {
    for (const std::string& name : names) {
      if (("/" + name).find("/" + layer.name + "/") != std::string::npos) ++count.trained;
    }
  }
  slots.insert(slots.end(), count.trained, {&layer, trainable, false});
  slots.insert(slots.end(), count.fixed, {&layer, false, true});
  for (SavedLayer& child : layer.children) {
    // Keras 2 lists the trainable weights of a frozen model's layers first all the same.
    const bool frozen = !trainable && layer.role != SavedLayer::model;
    list_slots(child, !frozen, names, slots);
  }
}

bool has_weights(SavedLayer& layer) {
  Slots slots;
  list_slots(layer, true, {}, slots);
  return !slots.empty();
}

void fail_weights(SavedLayer& layer, const Error& error) {
  layer.weights_error = error;
  for (SavedLayer& child : layer.children) fail_weights(child, error);
}

// The slots in the order of `names`, if each name is a path through the layer of one of them.
std::optional<Slots> order_by_names(const Slots& slots, const Names& names) {
  std::multimap<std::string_view, Slot> open;
  for (const Slot& slot : slots) open.emplace(slot.layer->name, slot);
  Slots ordered;
  for (std::string_view path : names) {
    path = path.substr(0, path.rfind('/'));
    const std::string_view owner = path.substr(path.rfind('/') + 1);
    if (!open.contains(owner)) return std::nullopt;
    ordered.push_back(open.extract(open.lower_bound(owner)).mapped());
  }
  return ordered;
}

bool statistics_fit(const Slots& slots, const Names& names) {
  for (size_t index = 0; index < slots.size(); ++index) {
    if (!slots[index].statistic && names[index].find("/moving_") != std::string::npos) return false;
  }
  return true;
}

// Keras lists the trainable weights first. But a config does not always say that a whole model is
// frozen, and the versions order such a model's weights differently, so there the names decide.
Slots in_stored_order(const Slots& slots, const Names& names) {
  Slots by_flags = slots;
  std::stable_partition(by_flags.begin(), by_flags.end(), [](Slot slot) { return slot.trainable; });
  const bool fits = statistics_fit(by_flags, names);
  const auto is_frozen = [](Slot slot) { return !slot.trainable && !slot.statistic; };
  if (fits && std::none_of(slots.begin(), slots.end(), is_frozen)) return by_flags;
  if (auto by_names = order_by_names(slots, names)) return std::move(*by_names);
  return fits || !statistics_fit(slots, names) ? by_flags : slots;
}

// A layer that is part of two nested models is stored once. Removes the places of all but its
// first copy, and gives the pairs of first and later copies.
std::vector<std::pair<SavedLayer*, SavedLayer*>> remove_repeats(Slots& slots) {
  std::map<std::string, SavedLayer*> first;
  std::vector<std::pair<SavedLayer*, SavedLayer*>> repeats;
  std::erase_if(slots, [&](const Slot& slot) {
    SavedLayer* original = first.emplace(slot.layer->name, slot.layer).first->second;
    if (original != slot.layer) repeats.emplace_back(original, slot.layer);
    return original != slot.layer;
  });
  return repeats;
}

void hand_out(const WeightGroup& group, SavedLayer& layer) {
  if (group.damage) return fail_weights(layer, *group.damage);
  const bool has_auxiliaries = std::ranges::any_of(group.weights, is_auxiliary);
  if (layer.children.empty()) {
    layer.weights = group.weights;
    if (has_auxiliaries && layer.role == SavedLayer::computing) sort_by_role(layer.weights);
    return;
  }
  Slots slots;
  list_slots(layer, true, group.names, slots);
  const size_t needed = slots.size();
  // What LoRA, pruning and quantisation add follows from no config, and upsets the order.
  if (has_auxiliaries && (needed != group.weights.size() || layer.kind != nullptr)) {
    try {
      return assign_by_name(group.weights, layer);
    } catch (const Error& error) {
      return fail_weights(layer, error);
    }
  }
  const auto repeats =
      needed > group.weights.size() ? remove_repeats(slots) : decltype(remove_repeats(slots))();
  if (slots.size() != group.weights.size()) {
    const std::string message = fmt::format(R"("{}" has {} weights in the file, expected {})",
                                            layer.name, group.weights.size(), needed);
    return fail_weights(layer, {Error::Kind::invalid_model, message});
  }
  slots = in_stored_order(slots, group.names);
  for (size_t index = 0; index < slots.size(); ++index) {
    slots[index].layer->weights.push_back(group.weights[index]);
  }
  for (const auto& [original, copy] : repeats) copy->weights = original->weights;
}

}  // namespace

bool ListedWeights::are_in(const io::Hdf5Object& group) {
  return group.strings("layer_names") || group.strings("layer_names0") || group.contains("layer_0");
}

ListedWeights::ListedWeights(const io::Hdf5Object& group)
    : provenance_{group.text("keras_version"), group.text("backend")} {
  Names layers = read_names(group, "layer_names");
  const bool numbered = layers.empty();
  if (numbered) layers = numbered_members(group, "layer_");
  for (const std::string& layer : layers) {
    groups_.push_back(read_group(group, layer, numbered));
    if (!groups_.back().names.empty()) provenance_.weight_name = groups_.back().names[0];
  }
}

// Keras pairs the layers that have weights with the groups that hold some, in order. Names only
// settle the cases that the config or the file leaves open.
void ListedWeights::assign(SavedLayer& model) const {
  std::set<std::string> filled, weighted, weightless;
  for (const WeightGroup& group : groups_) {
    if (!group.names.empty()) filled.insert(group.layer);
  }
  std::vector<SavedLayer*> layers;
  for (SavedLayer& layer : model.children) {
    const bool known = layer.role == SavedLayer::computing || layer.role == SavedLayer::input;
    if (has_weights(layer) || (!known && filled.contains(layer.name))) {
      layers.push_back(&layer);
      weighted.insert(layer.name);
    } else {
      weightless.insert(layer.name);
    }
  }
  std::vector<const WeightGroup*> groups;
  for (const WeightGroup& group : groups_) {
    const bool holds_some = group.damage ? weighted.contains(group.layer) : !group.names.empty();
    if (holds_some) groups.push_back(&group);
  }
  // Some versions store what inference does not read, such as the state of a random generator.
  if (groups.size() > layers.size()) {
    std::erase_if(groups,
                  [&](const WeightGroup* group) { return weightless.contains(group->layer); });
  }
  if (groups.size() != layers.size()) {
    for (const WeightGroup& group : groups_) {
      if (group.damage) throw Error(*group.damage);
    }
    invalid("the weights are for {} layers, and the architecture has {} layers with weights",
            groups.size(), layers.size());
  }
  for (size_t index = 0; index < layers.size(); ++index) hand_out(*groups[index], *layers[index]);
}

}  // namespace forerun::import::keras
