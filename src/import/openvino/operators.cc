#include "import/openvino/operators.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

using Index = std::unordered_map<std::string, const Operator*>;

Index index_of(std::initializer_list<Operators> tables) {
  Index index;
  for (const Operators table : tables) {
    for (const Operator& row : table) index.emplace(lower_case(row.name), &row);
  }
  return index;
}

const Index& current_index() {
  static const Index index = index_of(
      {class_suppression_operators(), colour_operators(), control_operators(),
       convolution_operators(), detection_operators(), elementwise_operators(), fourier_operators(),
       indexing_operators(), movement_operators(), pooling_operators(), prior_operators(),
       product_operators(), quantization_operators(), random_operators(), recurrent_operators(),
       reduction_operators(), region_operators(), resize_operators()});
  return index;
}

const Index& legacy_index() {
  static const Index index = index_of({legacy_operators()});
  return index;
}

const Operator* find(const Index& index, const std::string& key) {
  const auto found = index.find(key);
  return found != index.end() ? found->second : nullptr;
}

}  // namespace

const Operator* find_operator(const IrLayer& layer) {
  if (layer.opset < 0) return nullptr;
  const Operator* legacy = layer.opset == 0 ? find(legacy_index(), layer.key) : nullptr;
  return legacy != nullptr ? legacy : find(current_index(), layer.key);
}

std::vector<std::string> operator_names() {
  Index all = current_index();
  all.insert(legacy_index().begin(), legacy_index().end());
  std::vector<std::string> names{"Activation", "Input", "Parameter", "Result"};
  for (const auto& [key, row] : all) names.emplace_back(row->name);
  std::sort(names.begin(), names.end());
  return names;
}

Call::Call(Scope& scope, const IrLayer& layer, Values operands)
    : Attributes(attributes_of(layer.data)),
      scope_(scope),
      layer_(layer),
      operands_(std::move(operands)) {}

Call Call::with(Values operands) const {
  Call other = *this;
  other.operands_ = std::move(operands);
  return other;
}

void Call::refuse_unread(const Operator& row) const {
  // Hints to plugins, and what converters have copied from the source framework on any layer.
  ignore("PrimitivesPriority PrecisionSensitive originalLayersNames cacheable engine force_type");
  if (lower_case(layer_.kind) == "activation") ignore("type alpha operation");
  ignore(row.ignored);
  Attributes::refuse_unread();
}

bool Call::is_reshaped(int first) const {
  if (!scope_.session().translator.is_reshaped() || layer_.inputs.empty()) return false;
  const Shape &stated = layer_.inputs[0].shape, &given = (*this)[0].shape();
  if (stated.rank() != given.rank()) return true;
  first = std::min(first, given.rank());
  return stated.slice(first, stated.rank()) != given.slice(first, given.rank());
}

Builder& Call::builder() const { return scope_.session().translator.builder(); }

Value Call::operator[](size_t index) const {
  if (!optional(index))
    invalid("it has {} inputs, expected {} or more", operands_.size(), index + 1);
  return operands_[index];
}

Value Call::indices(size_t index) const {
  const Value value = (*this)[index];
  return value.dtype() == DType::int32 ? value : cast(value, DType::int64);
}

Value Call::vector(size_t index) const {
  const Value value = cast((*this)[index], DType::int64);
  return value.has_rank() && value.rank() == 1 ? value : reshape(value, Ints{-1});
}

DType Call::type(std::string_view name, DType usual) const {
  return has(name) ? computed_type(text(name)) : usual;
}

const Shape& Call::declared(size_t output) const {
  if (output >= layer_.outputs.size()) invalid("it has no output {}", output);
  return layer_.outputs[output].shape;
}

DType Call::declared_type(size_t output) const {
  declared(output);
  const std::string_view own = layer_.outputs[output].precision;
  return computed_type(own.empty() || own == "UNSPECIFIED" ? layer_.precision : own);
}

std::optional<Shape> Call::shape() const {
  if (layer_.data.attribute("shape").empty()) return declared();
  const std::string extents = text("shape", "");
  if (extents == "...") return std::nullopt;
  Shape result;
  for (const std::string_view extent : split_list(extents)) {
    result.push_back(parse_extent(extent));
  }
  return result;
}

// The oldest files have <weights> and <biases> straight inside the layer.
pugi::xml_node Call::blobs() const {
  const pugi::xml_node list = layer_.element.child("blobs");
  return list.empty() ? layer_.element : list;
}

Value Call::blob(const char* name, const std::optional<Shape>& shape) const {
  const Attributes place = attributes_of(blobs().child(name));
  if (place.integer("size", 0) == 0) return {};
  const std::string own = place.text("precision", layer_.precision);
  return scope_.session().weights.read(builder(), place, own, shape);
}

Value Call::weights(const std::optional<Shape>& shape) const {
  const Value found = blob("weights", shape);
  if (!found) invalid("it has no weights");
  return found;
}

Value per_channel(Value vector, Value x) {
  return x.rank() < 2 ? vector : unsqueeze(vector, axes_from(1, x.rank() - 1));
}

Ints axes_from(int64_t first, int64_t end) {
  Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace forerun::import::openvino
