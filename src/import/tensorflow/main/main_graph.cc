#include "import/tensorflow/main/main_graph.h"

#include <algorithm>

#include "core/spelling.h"
#include "import/tensorflow/call_frame.h"
#include "import/tensorflow/checkpoint.h"
#include "import/tensorflow/main/guesses.h"
#include "import/tensorflow/main/signature_order.h"
#include "import/tensorflow/messages.h"

namespace forerun::import::tensorflow {
namespace {

struct Port {
  std::string name;
  Endpoint tensor;
  std::vector<std::string> aliases;
};

const SignatureTensor* find_key(const std::vector<SignatureTensor>& tensors, std::string_view key) {
  const auto found = std::find_if(tensors.begin(), tensors.end(), [&](const SignatureTensor& each) {
    return each.key == key || std::ranges::count(each.aliases, key) > 0;
  });
  return found == tensors.end() ? nullptr : &*found;
}

bool is_placeholder(const NodeDef& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

class MainGraph {
 public:
  MainGraph(const Source& source, const SavedModel& model, Signature signature)
      : source_(source),
        model_(model),
        signature_(std::move(signature)),
        network_(Network::of_graph(model.graph)),
        library_(model.graph) {
    knows_order_ = order_inputs(signature_.inputs, model, network_, library_);
    for (const std::string& name : source.options.inputs) {
      if (find_key(signature_.inputs, name) == nullptr) cuts_.push_back({name, find(name)});
    }
    choose_outputs();
  }

  // Whether a variable is a constant depends on assignments that come after it is read. So the
  // graph is translated again for as long as more variables turn out to be assigned, which are
  // added to `stateful`.
  std::unique_ptr<Translator> translate(std::set<std::string>& stateful) {
    std::vector<int> roots;
    for (const std::string_view name : model_.initializers) roots.push_back(find(name).node);
    if (const auto tables = network_.find("init_all_tables"); tables && roots.empty()) {
      roots.push_back(tables->node);
    }
    const std::vector<int> initializers = roots;
    for (const Port& port : outputs_) roots.push_back(port.tensor.node);
    for (const Port& port : cuts_) roots.push_back(port.tensor.node);
    const Regions regions(network_, roots);
    if (outputs_are_guessed_) {
      std::erase_if(outputs_,
                    [&](const Port& port) { return regions.depth(port.tensor.node) > 0; });
    }

    for (;;) {
      auto translator = std::make_unique<Translator>(source_);
      Session session(*translator, library_, model_);
      CallFrame start(session, network_, regions);
      name_assets(translator->builder(), start);
      start.run(initializers);
      find_captured_variables(start);
      const std::set<std::string> known = stateful;
      session.begin_run({known.begin(), known.end()});
      translate_run(*translator, session, regions);
      for (const std::string_view name : session.end_run()) stateful.emplace(name);
      if (stateful.size() == known.size()) return translator;
    }
  }

  ImportedModel finish(Translator& translator, const std::string& format) const {
    enum : uint32_t { library = 2 };
    ImportedModel model = translator.finish(
        format, advice_for(network_, as_text(model_.graph.bytes(library)), outputs_are_guessed_));
    for (const auto& [name, tensors] : model_.signatures) model.signatures.push_back(name);
    // Inputs that the user lists are in that order.
    model.input_order_known = knows_order_ || source_.options.inputs.size() == model.inputs.size();
    return model;
  }

 private:
  // Keras 3 saves copies of its variables, so the graph restores only those. The object graph says
  // which object each of a function's handles is, and the checkpoint has a key for that object.
  void find_captured_variables(CallFrame& frame) const {
    std::optional<std::vector<CheckpointObject>> objects;
    for (const NodeDef& call : network_.nodes) {
      if (!call.op.ends_with("PartitionedCall")) continue;
      const Ints captures = model_.objects.captures(call.function("f"));
      if (model_.checkpoint == nullptr || captures.size() > call.inputs.size()) continue;
      auto handle = call.inputs.end() - std::ssize(captures);
      for (const int64_t object : captures) {
        if (network_.nodes[handle++->node].op != "VarHandleOp") continue;
        Resource* variable = frame.evaluate({handle[-1]})[0].resource;
        if (variable == nullptr || variable->current || !variable->saved_as.empty()) continue;
        if (!objects) objects = model_.checkpoint->objects();
        if (object >= 0 && object < std::ssize(*objects))
          variable->key = (*objects)[object].value_key;
      }
    }
  }

  Endpoint find(std::string_view name) const {
    if (const std::optional<Endpoint> found = network_.find(name)) return *found;
    std::vector<std::string_view> known;
    for (const NodeDef& node : network_.nodes) known.push_back(node.name);
    for (const SignatureTensor& tensor : signature_.inputs) known.emplace_back(tensor.key);
    for (const SignatureTensor& tensor : signature_.outputs) known.emplace_back(tensor.key);
    misuse(R"(no tensor is named "{}"; the nearest names are {})", name,
           nearest_names(name, known));
  }

  Endpoint find(const SignatureTensor& tensor) const {
    if (tensor.tensor.empty()) unsupported("\"{}\" is a sparse or ragged tensor", tensor.key);
    const std::optional<Endpoint> found = network_.find(tensor.tensor);
    if (!found) invalid(R"(the signature names "{}", which is not in the graph)", tensor.tensor);
    return *found;
  }

  void choose_outputs() {
    for (const std::string& name : source_.options.outputs) {
      const SignatureTensor* keyed = find_key(signature_.outputs, name);
      outputs_.push_back({name, keyed != nullptr ? find(*keyed) : find(name)});
    }
    if (!outputs_.empty()) return;
    for (const SignatureTensor& tensor : signature_.outputs)
      outputs_.push_back({tensor.key, find(tensor), tensor.aliases});
    if (!outputs_.empty()) return;

    outputs_are_guessed_ = true;
    std::vector<bool> is_read(network_.nodes.size());
    for (const NodeDef& node : network_.nodes) {
      for (const int source : node.sources()) is_read[source] = true;
    }
    for (int index = 0; index < std::ssize(is_read); ++index) {
      const NodeDef& node = network_.nodes[index];
      if (!is_read[index] && may_be_output(node))
        outputs_.push_back({std::string(node.name), {index}});
    }
  }

  Type declared_type(const NodeDef& node) const {
    enum : uint32_t { versions = 4, producer = 1 };
    // Up to this version of the format, a placeholder's empty shape meant any shape.
    constexpr int64_t last_without_scalars = 21;
    const Proto shape = node.attribute("shape");
    Type type{declared_dtype(node, 0)};
    if (shape.has(attribute_field::shape))
      type.shape = read_shape(shape.message(attribute_field::shape));
    if (type.shape == Shape() &&
        model_.graph.message(versions).integer(producer) <= last_without_scalars) {
      type.shape.reset();
    }
    return type;
  }

  // The signature's inputs, by the tensors that they feed.
  std::map<Endpoint, Value> declare_signature(Translator& translator) const {
    std::map<Endpoint, Value> fed;
    for (const SignatureTensor& tensor : signature_.inputs) {
      if (tensor.tensor.empty()) continue;
      fed[find(tensor)] = translator.try_input(tensor.key, [&] {
        const Type type = tensor.type_code == 0
                              ? declared_type(network_.nodes[find(tensor).node])
                              : Type{read_dtype(tensor.type_code), read_shape(tensor.shape)};
        return TensorInfo{tensor.key, type.dtype, type.shape, {}, tensor.aliases};
      });
    }
    return fed;
  }

  // The input that replaces `item`, which lends it its type if it has one.
  Value cut(Translator& translator, const Port& port, const Item& item) const {
    const NodeDef& node = network_.nodes[port.tensor.node];
    if (translator.builder().nesting > 0) {
      misuse("\"{}\" is within a branch or a loop, so it cannot be fed", port.name);
    }
    Value like = item.value;
    if (node.op == "PlaceholderWithDefault" || node.op.starts_with("Variable")) {
      like = translator.builder().input(declared_type(node));
    } else if (!like || item.imaginary || Translator::is_refused(like)) {
      like = translator.builder().input({declared_dtype(node, port.tensor.result)});
    }
    return translator.name(port.name, like);
  }

  void name_assets(Builder& builder, CallFrame& frame) const {
    for (const auto& [tensor, file] : model_.assets) {
      const Value name = builder.constant(Tensor::of<std::string>({}, {std::string(file)}));
      frame.set(find(tensor).node, {{.value = name, .texts = {file}}});
    }
  }

  void translate_run(Translator& translator, Session& session, const Regions& regions) const {
    std::map<Endpoint, Value> fed = declare_signature(translator);
    const auto feed = [&](int node, Items& results) {
      const auto at = [&](int result) -> Item& {
        // The last item of a refused node stands for those after it.
        const bool is_refused = !results.empty() && Translator::is_refused(results.back().value);
        if (result + 1 >= std::ssize(results))
          results.resize(result + 2, is_refused ? results.back() : Item());
        return results[result];
      };
      for (auto each = fed.lower_bound({node}); each != fed.end() && each->first.node == node;
           ++each) {
        at(each->first.result) = {each->second};
      }
      for (const Port& port : cuts_) {
        if (port.tensor.node == node)
          at(port.tensor.result) = {cut(translator, port, at(port.tensor.result))};
      }
    };

    CallFrame frame(session, network_, regions, feed);
    for (int index = 0; index < std::ssize(network_.nodes); ++index) {
      const NodeDef& node = network_.nodes[index];
      if (!is_placeholder(node)) continue;
      const auto declare = [&] {
        const Type type = declared_type(node);
        return Items{{translator.input({std::string(node.name), type.dtype, type.shape}, false)}};
      };
      frame.set(index, fed.contains({index}) ? Items() : session.guarded(node, {}, declare));
    }
    name_assets(translator.builder(), frame);
    for (const Port& port : cuts_) frame.run({port.tensor.node});
    // These are about what the cuts replace.
    session.assertions.clear();
    std::vector<std::pair<const Port*, Value>> results;
    for (const Port& port : outputs_) {
      const Item item = frame.evaluate({port.tensor})[0];
      if (!item.value && !item.is_reference && outputs_are_guessed_) continue;
      if (!item.value && !item.is_reference) misuse("\"{}\" is no tensor", port.name);
      if (item.imaginary) unsupported("\"{}\" is complex, which an output cannot be", port.name);
      results.emplace_back(&port, session.tensor(item));
    }
    if (!results.empty()) results[0].second = checked(results[0].second, session.assertions);
    for (const auto& [port, value] : results)
      translator.output(port->name, value, {}, port->aliases);
  }

  const Source& source_;
  const SavedModel& model_;
  Signature signature_;
  Network network_;
  Library library_;
  std::vector<Port> cuts_;
  std::vector<Port> outputs_;
  bool outputs_are_guessed_ = false;
  bool knows_order_ = true;
};

}  // namespace

// A variable that any signature of the load assigns is state in all of them.
ImportedModel import_graph(const Source& source, const SavedModel& model,
                           const Signature& signature, const std::string& format) {
  std::set<std::string> stateful;
  const LoadOptions whole{.operators = source.options.operators};
  for (const std::string& name : source.options.signatures) {
    if (name == source.options.signature) continue;
    const Source other{source.bytes, source.path, whole, source.evaluator, nullptr, source.files};
    MainGraph(other, model, model.signature(name, true)).translate(stateful);
  }
  MainGraph graph(source, model, signature);
  return graph.finish(*graph.translate(stateful), format);
}

}  // namespace forerun::import::tensorflow
