#include "import/tensorflow/main_graph.h"

#include <algorithm>

#include "core/spelling.h"
#include "import/tensorflow/call_frame.h"
#include "import/tensorflow/messages.h"

namespace forerun::import::tensorflow {
namespace {

struct Port {
  std::string name;
  Endpoint tensor;
};

const SignatureTensor* find_key(const std::vector<SignatureTensor>& tensors, std::string_view key) {
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const SignatureTensor& each) { return each.key == key; });
  return found == tensors.end() ? nullptr : &*found;
}

bool is_placeholder(const NodeDef& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

bool is_for_training(const NodeDef& node) {
  return node.op.find("Grad") != std::string_view::npos ||
         node.op.find("Apply") != std::string_view::npos;
}

// Whether a node that nothing reads can be meant as a result.
bool may_be_output(const NodeDef& node) {
  constexpr std::string_view others[] = {"Assert", "Assign", "Const", "NoOp", "Placeholder", "Var"};
  return std::none_of(std::begin(others), std::end(others),
                      [&](std::string_view kind) { return node.op.starts_with(kind); });
}

// What a node's attributes say of the type of a result. Most of the nodes that they are silent on,
// such as decoders of sound, give floats.
DType declared_dtype(const NodeDef& node, int result) {
  for (const std::string_view name : {"output_types", "component_types", "Tdense", "Tout"}) {
    const Ints codes =
        node.attribute(name).message(attribute_field::list).integers(attribute_field::type);
    if (result < std::ssize(codes)) return read_dtype(codes[result]);
  }
  for (const std::string_view name : {"dtype", "out_type", "output_type", "DstT", "Tout", "T"}) {
    const Proto value = node.attribute(name);
    if (value.has(attribute_field::type)) return read_dtype(value.integer(attribute_field::type));
  }
  const bool is_picture =
      node.op == "DecodeJpeg" || node.op == "DecodeGif" || node.op == "DecodeBmp";
  return is_picture                              ? DType::uint8
         : node.op == "DecodeWav" && result == 1 ? DType::int32
                                                 : DType::float32;
}

class MainGraph {
 public:
  MainGraph(const Source& source, const SavedModel& model)
      : source_(source),
        model_(model),
        network_(Network::of_graph(model.graph)),
        library_(model.graph) {
    for (const std::string& name : source.options.inputs) {
      if (find_key(model.inputs, name) == nullptr) cuts_.push_back({name, find(name)});
    }
    choose_outputs();
  }

  // Whether a variable is a constant depends on assignments that come after it is read. So the
  // graph is imported again for as long as more variables turn out to be assigned.
  ImportedModel import(const std::string& format) {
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

    for (std::set<std::string_view> stateful;;) {
      Translator translator(source_);
      Session session(translator, library_, model_);
      CallFrame start(session, network_, regions);
      name_assets(translator.builder(), start);
      start.run(initializers);
      session.begin_run(stateful);
      translate(translator, session, regions);
      const size_t known = stateful.size();
      stateful.merge(session.end_run());
      if (stateful.size() == known) return finish(translator, format);
    }
  }

 private:
  // What nothing reads in a training graph is its optimiser and its summaries.
  ImportedModel finish(Translator& translator, const std::string& format) const {
    try {
      return translator.finish(format);
    } catch (const Error& error) {
      const std::vector<NodeDef>& nodes = network_.nodes;
      if (!outputs_are_guessed_ || std::none_of(nodes.begin(), nodes.end(), is_for_training)) throw;
      fail(error.kind(), "{}; this is a training graph, so name its results with --output",
           error.what());
    }
  }

  Endpoint find(std::string_view name) const {
    if (const std::optional<Endpoint> found = network_.find(name)) return *found;
    std::vector<std::string_view> known;
    for (const NodeDef& node : network_.nodes) known.push_back(node.name);
    for (const SignatureTensor& tensor : model_.inputs) known.emplace_back(tensor.key);
    for (const SignatureTensor& tensor : model_.outputs) known.emplace_back(tensor.key);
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
      const SignatureTensor* keyed = find_key(model_.outputs, name);
      outputs_.push_back({name, keyed != nullptr ? find(*keyed) : find(name)});
    }
    if (!outputs_.empty()) return;
    for (const SignatureTensor& tensor : model_.outputs)
      outputs_.push_back({tensor.key, find(tensor)});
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
    for (const SignatureTensor& tensor : model_.inputs) {
      if (tensor.tensor.empty()) continue;
      fed[find(tensor)] = translator.layer({tensor.key, "input"}, {}, 1, [&] {
        return Values{
            translator.input({tensor.key, read_dtype(tensor.type_code), read_shape(tensor.shape)})};
      })[0];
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

  void translate(Translator& translator, Session& session, const Regions& regions) const {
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
    for (const Port& port : outputs_) {
      const Item item = frame.evaluate({port.tensor})[0];
      if (!item.value && !item.is_reference && outputs_are_guessed_) continue;
      if (!item.value && !item.is_reference) misuse("\"{}\" is no tensor", port.name);
      if (item.imaginary) unsupported("\"{}\" is complex, which an output cannot be", port.name);
      translator.output(port.name, session.tensor(item));
    }
  }

  const Source& source_;
  const SavedModel& model_;
  Network network_;
  Library library_;
  std::vector<Port> cuts_;
  std::vector<Port> outputs_;
  bool outputs_are_guessed_ = false;
};

}  // namespace

ImportedModel import_graph(const Source& source, const SavedModel& model,
                           const std::string& format) {
  return MainGraph(source, model).import(format);
}

}  // namespace forerun::import::tensorflow
