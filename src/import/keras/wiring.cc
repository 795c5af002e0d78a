#include "import/keras/wiring.h"

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>

#include "core/fail.h"
#include "import/keras/generations.h"

namespace forerun::import::keras {
namespace {

// [layer name, call, output], and in a Keras 2 node the call's keywords after them.
bool is_triple(const Config& value) {
  return value.item(0).is(Config::string) && value.item(1).is(Config::whole) && value.size() >= 3;
}

class Wiring {
 public:
  Wiring(SavedLayer& model, const Generation& generation) : model_(model), generation_(generation) {
    for (size_t index = 0; index < model.children.size(); ++index) {
      if (!indices_.emplace(model.children[index].name, index).second) {
        invalid(R"(two layers are named "{}")", model.children[index].name);
      }
    }
  }

  // The references in a triple, or in lists and dictionaries of them. Keras sorts the keys.
  void collect(Config ends, std::vector<Port>& ports) const {
    if (is_triple(ends)) return ports.push_back({resolve(ends), ends.key()});
    if (ends.is(Config::dict)) {
      std::stable_sort(ends.items().begin(), ends.items().end(),
                       [](const Config& a, const Config& b) { return a.key() < b.key(); });
    }
    for (Config& end : ends.items()) collect(std::move(end), ports);
  }

  Arguments arguments(Config node) const {
    Arguments call;
    if (node.has("args")) {
      call.positional = node.take("args");
      mark_tensors(call.positional, call);
      if (node["kwargs"]) call.keywords = node.take("kwargs");
    } else {
      // Keras 2 lists the tensors of the first argument, each with all the other arguments.
      Config keywords;
      mark_first_argument(node, call, keywords);
      call.positional = Config::of_list({std::move(node)});
      call.lists_lone_input = true;
      if (keywords.is(Config::dict)) call.keywords = std::move(keywords);
    }
    mark_tensors(call.keywords, call);
    const Config& second = call.positional.item(1);
    const Config& training = second.is(Config::boolean) ? second : call.keywords["training"];
    if (training.is(Config::boolean) && generation_.heeds_training())
      call.training = training.flag();
    return call;
  }

  // Files number a layer's calls from 0, from 1 (for models, whose making counts), or with gaps
  // for the calls in other models. They keep only the calls that are used, and keep them in order.
  void renumber_calls() {
    std::vector<Reference*> references;
    for (SavedLayer& layer : model_.children) {
      for (Arguments& call : layer.calls) {
        for (Reference& source : call.sources) references.push_back(&source);
      }
    }
    for (Reference& end : model_.inputs) references.push_back(&end);
    for (Reference& end : model_.outputs) references.push_back(&end);

    std::vector<std::set<size_t>> used(model_.children.size());
    for (const Reference* reference : references) used[reference->layer].insert(reference->call);
    for (Reference* reference : references) {
      const SavedLayer& layer = model_.children[reference->layer];
      const std::set<size_t>& numbers = used[reference->layer];
      if (layer.role == SavedLayer::input) {
        reference->call = 0;
      } else if (numbers.size() == layer.calls.size()) {
        reference->call = std::distance(numbers.begin(), numbers.find(reference->call));
      } else if (layer.role == SavedLayer::model || reference->call >= layer.calls.size()) {
        invalid(R"(layer "{}" has {} calls, and the model refers to {}, one of them as number {})",
                layer.name, layer.calls.size(), numbers.size(), reference->call);
      }
    }
  }

 private:
  Reference resolve(const Config& triple) const {
    constexpr int64_t most_outputs = 1 << 16;
    const auto found = indices_.find(triple.item(0).text());
    if (found == indices_.end()) invalid("no layer is named {}", triple.item(0));
    const int64_t call = triple.item(1).integer(), output = triple.item(2).integer();
    if (call < 0 || output < 0 || output >= most_outputs) triple.expected("a layer's output");
    return {found->second, static_cast<size_t>(call), static_cast<size_t>(output)};
  }

  Config tensor(const Config& triple, Arguments& call) const {
    call.sources.push_back(resolve(triple));
    return Config(Config::tensor, std::ssize(call.sources) - 1);
  }

  // Moves the references in `value` to the sources of `call`.
  void mark_tensors(Config& value, Arguments& call) const {
    if (value["class_name"].equals("__keras_tensor__")) {
      return value.replace(tensor(value["config"].at("keras_history"), call));
    }
    if (is_triple(value) && value.size() == 3) return value.replace(tensor(value, call));
    for (Config& part : value.items()) mark_tensors(part, call);
  }

  void mark_first_argument(Config& value, Arguments& call, Config& keywords) const {
    if (is_triple(value)) {
      std::vector<Config>& items = value.items();
      keywords = items.size() > 3 ? std::move(items[3]) : Config();
      const bool is_constant = items[0].equals("_CONSTANT_VALUE");
      return value.replace(is_constant ? std::move(items[2]) : tensor(value, call));
    }
    for (Config& part : value.items()) mark_first_argument(part, call, keywords);
  }

  SavedLayer& model_;
  const Generation& generation_;
  std::unordered_map<std::string, size_t> indices_;
};

}  // namespace

void wire_functional(SavedLayer& model, std::vector<Config> inbound_nodes,
                     const Generation& generation) {
  Wiring wiring(model, generation);
  for (size_t index = 0; index < model.children.size(); ++index) {
    SavedLayer& layer = model.children[index];
    if (layer.role == SavedLayer::input) continue;
    for (Config& node : inbound_nodes[index].items()) {
      layer.calls.push_back(wiring.arguments(std::move(node)));
    }
  }
  for (const auto& [key, ports] :
       {std::pair{"input_layers", &model.inputs}, std::pair{"output_layers", &model.outputs}}) {
    Config ends;  // Without a key of its own.
    ends.replace(model.config.take(key));
    wiring.collect(std::move(ends), *ports);
  }
  for (const Reference& input : model.inputs) {
    const SavedLayer& layer = model.children[input.layer];
    if (layer.role != SavedLayer::input) invalid(R"(the input "{}" is no InputLayer)", layer.name);
  }
  for (Reference& output : model.outputs) {
    // These versions count a nested functional model's calls from 1 here, and from 0 in nodes.
    const SavedLayer& layer = model.children[output.layer];
    const bool functional = layer.role == SavedLayer::model && layer.class_name != "Sequential" &&
                            layer.class_name != "Pipeline";
    if (generation.since(3, 2) && functional && output.call > 0) --output.call;
  }
  wiring.renumber_calls();
}

Arguments call_on(const std::vector<Reference>& sources) {
  Config tensors(Config::list);
  for (int64_t index = 0; index < std::ssize(sources); ++index) {
    tensors.items().emplace_back(Config::tensor, index);
  }
  return {.positional = Config::of_list({std::move(tensors)}),
          .sources = sources,
          .lists_lone_input = true};
}

}  // namespace forerun::import::keras
