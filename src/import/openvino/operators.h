// What the lowering of one IR layer is given, and the tables of all lowerings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/operator_table.h"
#include "import/openvino/network.h"

namespace forerun::import::openvino {

class Scope;

// A layer with its operands. Its attributes are those of its <data>.
class Call : public Attributes {
 public:
  Call(Scope& scope, const IrLayer& layer, Values operands);

  // The same layer on other operands.
  Call with(Values operands) const;
  // Throws if the layer has an attribute that has gone unread, and that `row` does not excuse.
  void refuse_unread(const OperatorRow<const Call>& row) const;

  Scope& scope() const { return scope_; }
  Builder& builder() const;
  const IrLayer& layer() const { return layer_; }
  int opset() const { return layer_.opset; }
  bool legacy() const { return layer_.opset == 0; }

  const Values& operands() const { return operands_; }
  Value operator[](size_t index) const;
  // No value if the layer has fewer inputs.
  Value optional(size_t index) const {
    return index < operands_.size() ? operands_[index] : Value();
  }
  // An operand as int32 or int64. Legacy files hold indices and shapes in floats too.
  Value indices(size_t index) const;
  // The same, as an int64 vector.
  Value vector(size_t index) const;
  // The only element of a constant operand.
  int64_t constant(size_t index) const { return to_integer((*this)[index].tensor()); }
  // The type that an attribute names.
  DType type(std::string_view name, DType usual) const;

  // Whether an edge starts at an output.
  bool is_read(size_t output) const {
    return output < layer_.outputs.size() && layer_.outputs[output].is_read;
  }
  // Whether operand 0 has another shape than the file declares, from axis `first` on, because the
  // user has given the model other shapes. What the file declares of the results is then stale.
  bool is_reshaped(int first = 0) const;
  // What the file declares of an output.
  const Shape& declared(size_t output = 0) const;
  DType declared_type(size_t output = 0) const;
  // The shape of a Parameter or a Const. Empty if the rank is open.
  std::optional<Shape> shape() const;

  // A legacy layer's weights. No value if it has none of that name.
  pugi::xml_node blobs() const;
  Value blob(const char* name, const std::optional<Shape>& shape = {}) const;
  // The same, but they must be there.
  Value weights(const std::optional<Shape>& shape = {}) const;

 private:
  Scope& scope_;
  const IrLayer& layer_;
  Values operands_;
};

using Operator = OperatorRow<const Call>;

// Null if the layer's type is unknown. Case does not count.
const Operator* find_operator(const IrLayer& layer);
std::vector<std::string> operator_names();

// The name of the variable whose next value is the layer's result, or else an empty one.
std::string_view written_variable(const IrLayer& layer);

// A vector with one element, or one for each channel, shaped to broadcast along axis 1 of x.
Value per_channel(Value vector, Value x);
// The integers in [first, end).
Ints axes_from(int64_t first, int64_t end);

using Operators = std::span<const Operator>;

Operators class_suppression_operators();
Operators colour_operators();
Operators control_operators();
Operators convolution_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators fourier_operators();
Operators indexing_operators();
Operators movement_operators();
Operators pooling_operators();
Operators prior_operators();
Operators product_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators region_operators();
Operators resize_operators();

// The layers that only legacy files have, or that mean something else in them.
Operators legacy_operators();

}  // namespace forerun::import::openvino
