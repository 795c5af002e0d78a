#include "import/keras/translation.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/keras/call.h"
#include "import/keras/custom.h"
#include "import/keras/wiring.h"

namespace forerun::import::keras {
namespace {

// Nested models that are called more than once multiply the work.
constexpr size_t most_calls = 1 << 18;

// One call of a layer, with the tensors that it is given.
struct Visit {
  const SavedLayer& layer;
  const Arguments& arguments;
  std::vector<Masked> tensors;
  std::string name;
  size_t output_count = 1;  // How many of its outputs are read.
  bool training = false;
};

// The calls of one model and their results.
class Flow {
 public:
  struct Node {
    enum Progress : uint8_t { waiting, started, done } progress = waiting;
    size_t output_count = 1;
    Results results;
  };

  explicit Flow(const SavedLayer& model) : model_(model) {
    for (const SavedLayer& layer : model.children) {
      nodes_.emplace_back(layer.role == SavedLayer::input ? 1 : layer.calls.size());
    }
    const auto count = [&](const Reference& read) {
      (*this)[read].output_count = std::max((*this)[read].output_count, read.output + 1);
    };
    for (const SavedLayer& layer : model.children) {
      for (const Arguments& call : layer.calls) {
        std::for_each(call.sources.begin(), call.sources.end(), count);
      }
    }
    std::for_each(model.outputs.begin(), model.outputs.end(), count);
  }

  Node& operator[](const Reference& at) { return nodes_[at.layer][at.call]; }

  Masked& tensor(const Reference& at) {
    Results& results = (*this)[at].results;
    if (at.output >= results.size()) {
      invalid(R"(layer "{}" has no output {})", model_.children[at.layer].name, at.output);
    }
    return results[at.output];
  }

  // Visits `target` after all that it depends on, unless that has been done.
  void reach(const Reference& target, FunctionRef<void(const Reference&)> visit) {
    std::vector<Reference> pending = {target};
    while (!pending.empty()) {
      const Reference at = pending.back();
      Node& node = (*this)[at];
      const SavedLayer& layer = model_.children[at.layer];
      if (node.progress != Node::waiting) {
        if (std::exchange(node.progress, Node::done) == Node::started) visit(at);
        pending.pop_back();
        continue;
      }
      if (layer.role == SavedLayer::input) invalid(R"(nothing feeds the input "{}")", layer.name);
      node.progress = Node::started;
      for (const Reference& source : layer.calls[at.call].sources) {
        if ((*this)[source].progress == Node::started) {
          invalid(R"(layer "{}" depends on its own output)", layer.name);
        }
        pending.push_back(source);
      }
    }
  }

 private:
  const SavedLayer& model_;
  std::vector<std::vector<Node>> nodes_;
};

class Translation {
 public:
  explicit Translation(Translator& translator) : context_{translator} {}

  // Gives the outputs of a model for its inputs.
  Results run_model(const SavedLayer& model, const std::vector<Masked>& inputs,
                    const std::string& prefix, bool training) {
    if (inputs.size() != model.inputs.size()) {
      invalid(R"(the model "{}" takes {} inputs, and is called on {})", model.name,
              model.inputs.size(), inputs.size());
    }
    Flow flow(model);
    for (size_t index = 0; index < inputs.size(); ++index) {
      flow[model.inputs[index]] = {Flow::Node::done, 1, {inputs[index].value, inputs[index].mask}};
    }
    const auto lower = [&](const Reference& at) {
      const SavedLayer& layer = model.children[at.layer];
      const Arguments& arguments = layer.calls[at.call];
      Visit visit{layer,
                  arguments,
                  {},
                  prefix + layer.name,
                  flow[at].output_count,
                  arguments.training.value_or(training)};
      if (at.call > 0) visit.name += fmt::format("#{}", at.call);
      for (const Reference& source : arguments.sources) {
        visit.tensors.push_back(flow.tensor(source));
      }
      // Keras 3 records it where no mask reaches a layer that would read one.
      if (arguments.keywords.has("mask") && !arguments.keywords["mask"]) {
        for (Masked& tensor : visit.tensors) {
          if (doubtful_masks_.contains(tensor.mask.id())) tensor.mask = {};
        }
      }
      flow[at].results = named(run(visit), visit.name);
      if (!layer.config["erases_masks"].flag()) return;
      for (const Reference& source : arguments.sources) flow.tensor(source).mask = {};
    };
    for (size_t layer = 0; layer < model.children.size(); ++layer) {
      for (size_t call = 0; call < model.children[layer].calls.size(); ++call) {
        flow.reach({layer, call}, lower);
      }
    }
    Results outputs;
    for (const Reference& output : model.outputs) outputs.push_back(flow.tensor(output));
    return outputs;
  }

 private:
  Translator& translator() { return context_.translator; }

  Results run(const Visit& visit) {
    if (++call_count_ > most_calls) {
      fail(Error::Kind::limit, "the model has more than {} calls of layers", most_calls);
    }
    const SavedLayer& layer = visit.layer;
    if (const CustomOperator* custom = find_custom(translator().options(), layer)) {
      return run_custom(visit, *custom);
    }
    if (layer.error)
      return guarded(visit, [&](Call& /*call*/) -> Results { throw Error(*layer.error); });
    switch (layer.role) {
      case SavedLayer::computing: return guarded(visit, [](Call& call) { return call.lower(); });
      case SavedLayer::time_distributed: return run_time_distributed(visit);
      case SavedLayer::model: return run_nested(visit);
      default:
        return translator().unknown_layer({visit.name, layer.class_name}, values_of(visit.tensors),
                                          visit.output_count);
    }
  }

  Results run_custom(const Visit& visit, const CustomOperator& custom) {
    const SavedLayer& layer = visit.layer;
    const auto apply_operator = [&](const CustomOperator& chosen, const Values& operands,
                                    size_t count) {
      return apply_custom(chosen, describe(layer, visit.arguments), translator().builder(),
                          operands, count);
    };
    const CustomOperator* masker = find_mask_operator(translator().options(), custom);
    // A layer of Keras's own says what its mask is, whoever computes it.
    Results built_in;
    if (layer.role == SavedLayer::computing && masker == nullptr) {
      built_in = guarded(visit, [](Call& call) { return call.lower(); });
      if (Translator::is_refused(built_in[0].value)) built_in.clear();
    }
    return guarded(visit, [&](Call& /*call*/) {
      Values operands = values_of(visit.tensors);
      Results results = apply_operator(custom, operands, visit.output_count);
      for (const Masked& tensor : visit.tensors) {
        if (tensor.mask) operands.push_back(tensor.mask);
      }
      if (masker != nullptr) {
        results[0].mask = cast(apply_operator(*masker, operands, 1)[0], DType::boolean);
      } else if (!built_in.empty()) {
        for (size_t index = 0; index < std::min(results.size(), built_in.size()); ++index) {
          results[index].mask = built_in[index].mask;
        }
      } else if (operands.size() > visit.tensors.size() &&
                 (layer.class_name != "Lambda" || layer.config["mask"])) {
        doubt_masks(results, operands[visit.tensors.size()], custom.name);
      }
      return results;
    });
  }

  // Only a custom layer's code knows whether it hands on the mask that it is given.
  void doubt_masks(Results& results, Value given, const std::string& name) {
    const Value mask = unusable(
        {given},
        fmt::format("a later layer reads its mask, and the file does not say what that is; "
                    R"(supply an operator "{}.compute_mask", which gets the layer's inputs )"
                    "and then their masks, and gives that mask or all true",
                    name));
    doubtful_masks_.insert(mask.id());
    for (Masked& result : results) {
      const Value value = result.value;
      if (!value.has_rank() || !given.has_rank() || value.rank() > given.rank()) result.mask = mask;
    }
  }

  Results run_nested(const Visit& visit) {
    const SavedLayer& model = visit.layer;
    Visit entry = visit;
    entry.output_count = model.inputs.size();
    const Results inputs = guarded(entry, [&](Call& call) {
      Results converted;
      for (const Masked& input : call.inputs()) {
        const size_t index = converted.size();
        if (index == model.inputs.size()) break;
        const Config& declared = model.children[model.inputs[index].layer].config;
        converted.push_back({cast(input.value, number_type(declared["dtype"])), input.mask});
      }
      return converted;
    });
    return run_model(model, inputs, visit.name + "/", visit.training);
  }

  // The steps become part of the batch.
  Results run_time_distributed(const Visit& visit) {
    const Config& config = visit.layer.config;
    Masked sequence;
    Visit entry = visit;
    entry.output_count = 1;
    const Results steps = guarded(entry, [&](Call& call) {
      Results merged;
      for (const auto& [value, mask] : call.inputs()) {
        const bool inner_mask = mask && mask.has_rank() && mask.rank() > 2;
        merged.push_back({merge_axes(value, 0, 2), inner_mask ? merge_axes(mask, 0, 2) : Value()});
      }
      sequence = call.input();
      return merged;
    });
    const Arguments arguments = call_on(std::vector<Reference>(steps.size()));
    const SavedLayer& inner = visit.layer.children[0];
    const Results results = run({inner, arguments, steps, visit.name + "/" + inner.name,
                                 visit.output_count, visit.training});

    const Visit exit{visit.layer, arguments, results, visit.name, results.size()};
    return guarded(exit, [&](Call& /*call*/) {
      const auto restore = [&](Value x) {
        return reshape(x, concat({extents_of(sequence.value, 0, 2), extents_of(x, 1)}, 0));
      };
      Results restored;
      for (const auto& [value, inner_mask] : results) {
        Value mask = config["drops_mask"].flag() ? Value() : sequence.mask;
        if (config["keeps_inner_mask"].flag()) {
          while (mask && mask.rank() > 2) mask = reduce(Reduction::max, mask, {-1});
          if (inner_mask) mask = restore(inner_mask);
        }
        restored.push_back({restore(value), mask});
      }
      return restored;
    });
  }

  // Runs `lower` as one layer of the translator's, which holds back its errors.
  Results guarded(const Visit& visit, FunctionRef<Results(Call&)> lower) {
    Results results;
    const Layer label{visit.name, visit.layer.class_name};
    const Values given =
        translator().layer(label, values_of(visit.tensors), visit.output_count, [&] {
          Call call(context_, visit.layer, visit.arguments, visit.tensors, visit.training);
          results = lower(call);
          return values_of(results);
        });
    return results.empty() ? Results(given) : results;
  }

  Results named(Results results, const std::string& name) {
    for (size_t index = 0; index < results.size(); ++index) {
      Value value = results[index].value;
      if (index == 0) value = translator().name(name, value);
      if (results.size() > 1) value = translator().name(fmt::format("{}:{}", name, index), value);
      results[index].value = value;
      // A tensor that the user feeds keeps its mask, which may be fed too.
      Value& mask = results[index].mask;
      if (mask)
        mask = translator().name(
            index == 0 ? name + ":mask" : fmt::format("{}:{}:mask", name, index), mask);
    }
    return results;
  }

  Context context_;
  size_t call_count_ = 0;
  std::set<ValueId> doubtful_masks_;
};

// Keras runs a model on any batch, whichever it was built on, unless the model holds states or
// operators that may have been given that size.
bool needs_its_batch(const SavedLayer& layer) {
  const bool is_operator =
      layer.is_operation || layer.config.has("node_def") || layer.config.has("function");
  return is_operator || layer.config["stateful"].is_true() ||
         std::any_of(layer.children.begin(), layer.children.end(), needs_its_batch);
}

TensorInfo describe_input(const SavedLayer& layer, TensorInfo info, bool any_batch) {
  if (layer.config["ragged"].flag()) layer.config["ragged"].refuse();
  info.dtype = number_type(layer.config["dtype"]);
  if (const Config& shape = layer.config["batch_shape"]) info.shape = shape.shape();
  if (any_batch && info.shape && info.shape->rank() > 0) (*info.shape)[0] = Shape::free;
  return info;
}

// A port goes by its layer's name and by its key. Where one port's key is another's layer, Keras
// goes by the keys, and so they alone count.
std::vector<TensorInfo> names_of(const SavedLayer& model, const std::vector<Port>& ports) {
  std::map<std::string_view, size_t> layers;
  for (const Port& port : ports) layers.emplace(model.children[port.layer].name, port.layer);
  const bool cross = std::ranges::any_of(ports, [&](const Port& port) {
    return layers.contains(port.key) && layers[port.key] != port.layer;
  });
  std::vector<TensorInfo> names;
  for (const Port& port : ports) {
    TensorInfo& info = names.emplace_back();
    info.name = cross && !port.key.empty() ? port.key : model.children[port.layer].name;
    if (!port.key.empty() && port.key != info.name) info.aliases = {port.key};
  }
  return names;
}

}  // namespace

void translate(const SavedLayer& model, Translator& translator) {
  const bool any_batch = !needs_its_batch(model);
  std::vector<Masked> inputs;
  for (const TensorInfo& named : names_of(model, model.inputs)) {
    const SavedLayer& layer = model.children[model.inputs[inputs.size()].layer];
    inputs.push_back({translator.try_input(
        named.name, [&] { return describe_input(layer, named, any_batch); },
        !layer.config["optional"].is_true())});
  }
  const Results outputs = Translation(translator).run_model(model, inputs, "", false);
  for (size_t index = 0; const TensorInfo& named : names_of(model, model.outputs)) {
    translator.output(named.name, outputs[index++].value, {}, named.aliases);
  }
}

}  // namespace forerun::import::keras
