// What the lowering of a TFLite operator is given, and the tables of all lowerings.
//
// A lowering gives its results in any number type. Each is then cast or quantised to the type that
// the file declares, so most lowerings take `real` operands and serve float and integer models.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/function.h"
#include "import/common/operator_table.h"
#include "import/tflite/subgraph.h"

namespace forerun::import::tflite {

class Operator;
// A built-in operator has the name of its code.
using Row = OperatorRow<Operator>;

struct Kind {
  std::string name;
  const Row* row = nullptr;  // Null if the operator is unknown.
  // Whether it only moves elements, and so treats the two parts of complex ones alike.
  bool moves = false;
};

Kind find_kind(const File& file, const schema::OperatorRecord& record, schema::Code code);
std::vector<std::string> operator_names();

class Operator {
 public:
  // The results as the file declares them.
  static Values lower(Subgraph& subgraph, const schema::OperatorRecord& record, const Kind& kind);

  Subgraph& subgraph() const { return subgraph_; }
  Builder& builder() const { return subgraph_.builder(); }
  const schema::OperatorRecord& record() const { return record_; }

  int64_t input_count() const { return length(record_.inputs()); }
  int64_t output_count() const { return length(record_.outputs()); }
  bool has(int64_t input) const;
  // The numbers of the tensors. An input that is left out is an error.
  int64_t input(int64_t index) const;
  int64_t output(int64_t index = 0) const { return item(record_.outputs(), index, "output"); }

  // An operand as it is stored.
  Value raw(int64_t index) const;
  Values raw_operands() const;
  // An operand as the numbers that it stands for.
  Value real(int64_t index) const;
  // An operand in the type, and at the scale, of the first result.
  Value as_result(int64_t index) const;
  DType result_dtype() const;
  // Real numbers as the first result. Where that is bytes, ties go to even, as in XNNPACK.
  Value nearest_even(Value x) const;
  // The weights that operand `x` is multiplied by.
  Value weights(int64_t index, int64_t x = 0) const;
  // The bias of such a product, if there is one. Its scale is the product's, whatever the file
  // says.
  Value bias(int64_t index, int64_t weights = 1, int64_t x = 0) const;
  // A constant operand that has one element.
  int64_t integer(int64_t index) const { return to_integer(raw(index).tensor()); }

  // The options, which all take their defaults if the file has none of this type.
  template <class T>
  const T& options() const {
    const T* given = record_.options_type() == schema::OptionsTraits<T>::enum_value
                         ? static_cast<const T*>(record_.options())
                         : nullptr;
    return *(given != nullptr ? given : static_cast<const T*>(empty_table()));
  }
  std::span<const std::byte> custom_options() const {
    return subgraph_.session().file.custom_options(record_);
  }

 private:
  enum class Part { whole, real, imaginary };

  Operator(Subgraph& subgraph, const schema::OperatorRecord& record, Part part)
      : subgraph_(subgraph), record_(record), part_(part) {}
  static const void* empty_table();

  Subgraph& subgraph_;
  const schema::OperatorRecord& record_;
  Part part_;  // Of complex operands.
};

// A fused activation, as a function or applied to x.
Function function_of(schema::Activation activation);
Value activate(schema::Activation activation, Value x);

std::span<const Row> control_operators();
std::span<const Row> elementwise_operators();
std::span<const Row> indexing_operators();
std::span<const Row> movement_operators();
std::span<const Row> random_operators();
std::span<const Row> recurrent_operators();
std::span<const Row> reduction_operators();
std::span<const Row> spatial_operators();
std::span<const Row> table_operators();

// Custom operators.
std::span<const Row> detection_operators();
std::span<const Row> mediapipe_operators();

}  // namespace forerun::import::tflite
