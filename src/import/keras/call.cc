#include "import/keras/call.h"

#include <algorithm>

#include "graph/ops/control.h"
#include "import/keras/generations.h"
#include "import/keras/layers/activations.h"
#include "import/keras/wiring.h"

namespace forerun::import::keras {
namespace {

// The names that Keras gives to the first parameter of a `call`.
constexpr std::string_view first_parameters[] = {"inputs", "sequences", "query", "x", "data"};

// Gathers the numbers in nested lists, and gives the widest of their kinds.
Config::Kind flatten(const Config& value, const Shape& shape, int axis,
                     std::vector<double>& numbers) {
  if (axis == shape.rank()) {
    numbers.push_back(value.number());
    return value.kind();
  }
  if (!value.is(Config::list) || std::ssize(value.items()) != shape[axis]) {
    value.expected(fmt::format("a list of {} items", shape[axis]));
  }
  Config::Kind widest = value.size() == 0 ? Config::whole : Config::boolean;
  for (const Config& item : value.items()) {
    widest = std::max(widest, flatten(item, shape, axis + 1, numbers));
  }
  return widest;
}

Tensor to_tensor(const Config& value, std::optional<DType> dtype) {
  Shape shape;
  for (const Config* level = &value; level->is(Config::list); level = &level->item(0)) {
    shape.push_back(std::ssize(level->items()));
  }
  std::vector<double> numbers;
  const Config::Kind kind = flatten(value, shape, 0, numbers);
  const DType spelled = kind == Config::boolean ? DType::boolean
                        : kind == Config::whole ? DType::int32
                                                : DType::float32;
  if (shape.rank() == 0) return scalar_tensor(dtype.value_or(spelled), numbers[0]);
  return Tensor::of<double>(shape, numbers).cast(dtype.value_or(spelled));
}

std::vector<Masked> converted(std::vector<Masked> tensors, std::optional<DType> float_type) {
  for (Masked& tensor : tensors) {
    if (float_type && is_float(tensor.value.dtype()))
      tensor.value = cast(tensor.value, *float_type);
  }
  return tensors;
}

DType widest_float(const std::vector<Masked>& tensors) {
  const auto is_wide = [](const Masked& tensor) { return tensor.value.dtype() == DType::float64; };
  return std::ranges::any_of(tensors, is_wide) ? DType::float64 : DType::float32;
}

// A layer's children are lowered with it, as its cells or its halves.
void refuse_unread(const SavedLayer& layer) {
  if (layer.kind == nullptr) return;
  layer.config.ignore(layer.kind->ignored);
  layer.config.refuse_unread();
  for (const SavedLayer& child : layer.children) refuse_unread(child);
}

}  // namespace

Call::Call(Context& context, const SavedLayer& layer, const Arguments& arguments,
           std::vector<Masked> tensors, bool training)
    : layer(layer),
      config(layer.config),
      training(training),
      context_(context),
      arguments_(arguments),
      tensors_(converted(std::move(tensors), layer.float_type)),
      inputs_(tensors_in(arguments.positional.item(0))),
      float_type_(layer.float_type.value_or(widest_float(tensors_))) {
  for (const std::string_view name : first_parameters) {
    if (inputs_.empty()) inputs_ = tensors_in(arguments.keywords[name]);
  }
  const Config& masks = arguments.keywords["mask"];
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Config& mask = masks.is(Config::list) || index > 0 ? masks.item(index) : masks;
    if (mask.is(Config::tensor)) inputs_[index].mask = cast(value(mask), DType::boolean);
  }
}

void Call::settle_rank() {
  const int rank = layer.kind->rank;
  if (rank == 0) return;
  const Value first = input().value;
  if (!first.has_rank()) {
    inputs_[0].value = reshape(first, Ints(rank, 0));
  } else if (first.rank() != rank) {
    invalid("the input is {}, expected rank {}", first.type(), rank);
  }
}

Results Call::lower() {
  settle_rank();
  Results results = layer.kind->lower(*this);
  refuse_unread(layer);
  if (config["drops_mask"].flag()) {
    for (Masked& result : results) result.mask = {};
  }
  return results;
}

Call Call::inner(size_t child) const {
  if (child >= layer.children.size()) invalid("the config lacks the layer within");
  const SavedLayer& within = layer.children[child];
  if (within.error) throw Error(*within.error);
  if (within.kind == nullptr) {
    unsupported(
        "{} within it is custom code, which is never run; {}, or supply the whole layer as an "
        "extension",
        Layer{within.name, within.class_name}, export_advice);
  }
  Call call(context_, within, arguments_, tensors_, training);
  call.inputs_ = inputs_;
  return call;
}

Call Call::inner(size_t child, Masked input) const {
  static const Arguments one_tensor = call_on({Reference()});
  return other(inner(child).layer, one_tensor, {input});
}

const Masked& Call::input() const {
  if (inputs_.empty()) invalid("the layer is called on no tensor");
  return inputs_[0];
}

const Config& Call::as_called() const {
  const Config& first = argument(0, "inputs");
  return arguments_.lists_lone_input && first.is(Config::list) && first.size() == 1 ? first.item(0)
                                                                                    : first;
}

void Call::refuse_training() const {
  if (training) {
    unsupported("it is called with training=True, and what it then does is not supported; {}",
                export_advice);
  }
}

const Config& Call::argument(size_t position, std::string_view name) const {
  if (position < arguments_.positional.size()) return arguments_.positional.item(position);
  return arguments_.keywords.has(name) ? arguments_.keywords[name] : config[name];
}

std::vector<Masked> Call::tensors_in(const Config& argument) const {
  if (argument.is(Config::tensor)) return {tensors_[argument.tensor_index()]};
  std::vector<const Config*> parts;
  for (const Config& part : argument.items()) {
    if (part.is(Config::tensor) || part.size() > 0) parts.push_back(&part);
  }
  if (argument.is(Config::dict)) {  // Keras sorts the keys.
    std::sort(parts.begin(), parts.end(), [](auto* a, auto* b) { return a->key() < b->key(); });
  }
  std::vector<Masked> all;
  for (const Config* part : parts) {
    const std::vector<Masked> some = tensors_in(*part);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Value Call::value(const Config& argument, std::optional<DType> numbers) const {
  const std::vector<Masked> tensors = tensors_in(argument);
  if (tensors.empty()) return builder().constant(to_tensor(argument, numbers));
  if (argument.is(Config::tensor)) return tensors[0].value;
  const DType dtype = tensors[0].value.dtype();
  Values parts;
  for (const Config& item : argument.items()) parts.push_back(cast(value(item, dtype), dtype));
  return stack(parts, 0);
}

Values& Call::weights() {
  if (const auto found = context_.weights.find(&layer); found != context_.weights.end()) {
    return found->second;
  }
  if (layer.weights_error) throw Error(*layer.weights_error);
  Values values;
  for (const StoredWeight& stored : layer.weights) {
    values.push_back(computed(builder().constant(stored.array)));
  }
  values = modernize_weights(layer, std::move(values));
  if (const int expected = layer.kind->weights(config).total(); std::ssize(values) != expected) {
    invalid("the file has {} weights for it, expected {}", layer.weights.size(), expected);
  }
  return context_.weights[&layer] = std::move(values);
}

Value Call::weight(std::string_view role, const std::optional<Shape>& expected) {
  if (next_weight_ == weights().size()) invalid("{} is missing", role);
  const Value next = weights()[next_weight_++];
  if (expected && !expected->admits(next.shape())) {
    invalid("{} has shape {}, expected {}", role, next.shape(), *expected);
  }
  return next;
}

Value Call::bias(const Shape& expected) {
  return config["use_bias"].flag(true) ? weight("bias", expected) : Value();
}

Value Call::activate(Value x) const {
  const Config& activation = config["activation"];
  if (activation.is(Config::dict)) return inner(0, {x}).lower()[0].value;
  return apply_activation(activation.text("linear"), x);
}

Value& Call::state(size_t index, const Shape& shape) {
  if (!shape.is_static())
    invalid("it is stateful, and the shape {} of its state is not fixed", shape);
  std::vector<size_t>& states = context_.states[&layer];
  if (index == states.size()) {
    states.push_back(context_.translator.add_state(Tensor::zeros(float_type_, shape)));
  }
  return context_.translator.state(states[index]);
}

bool Call::channels_first() const {
  const Config& format = option("data_format");
  if (format.equals("channels_first")) return true;
  if (format && !format.equals("channels_last")) format.expected("channels_first or channels_last");
  return false;
}

Value unusable(const Values& parts, const std::string& cause) {
  Builder& builder = parts[0].builder();
  const Error error(Error::Kind::unsupported, cause);
  const Value refused = apply(op::Refused{1, error.within(to_string(*builder.layer()))}, parts);
  return reshape(cast(refused, parts[0].dtype()), shape_of(parts[0]));
}

DType number_type(const Config& dtype) {
  std::string_view name =
      (dtype.is(Config::dict) ? dtype["config"]["name"] : dtype).text("float32");
  if (name == "float64" || name == "double") return DType::float64;
  if (name.find("float") != std::string_view::npos) return DType::float32;
  if (name == "int") name = "int32";
  if (name == "string") return DType::string;
  for (auto type = static_cast<int>(DType::int8); type <= static_cast<int>(DType::boolean);
       ++type) {
    if (name == to_string(static_cast<DType>(type))) return static_cast<DType>(type);
  }
  unsupported(R"(tensors of the type "{}" are not supported)", name);
}

}  // namespace forerun::import::keras
