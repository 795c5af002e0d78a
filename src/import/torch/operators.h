// The operators that TorchScript and exported programs share, and how one is applied.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/common/operator_table.h"
#include "import/torch/call.h"

namespace forerun::import::torch {

enum Traits : uint8_t {
  plain = 0,
  // The result may share the storage of the first argument, and is the same for each part of a
  // complex one.
  aliases = 1,
  // The result lies in memory as the first argument does.
  keeps_layout = 2,
  // It only moves items about, so these may be unknown.
  structural = 4,
  // It sees to the quantisation of its result. Otherwise that is as the first argument's.
  quantizes = 8,
  // It is applied to each part of a complex first argument.
  linear = 16,
  // The result is the first argument itself, where that has the right type already.
  converts = 32,
};

using Lower = LoweringOf<Call, Result>;

// Of the name "aten::add.Tensor" a row has "add", and it serves `add_` too. Other namespaces stay.
struct Operator {
  std::string_view name;
  Lower lower;
  // In the order of PyTorch's schema. An argument that is not listed is refused, unless it only
  // says where and how a tensor is stored.
  std::string_view parameters = "self";
  unsigned traits = plain;
};
using Operators = std::span<const Operator>;

struct Argument {
  Item item;
  std::string_view name;  // May be empty.
  bool is_keyword = false;
};

struct Invocation {
  std::string name;  // As a row has it.
  std::string layer;
  std::vector<Argument> arguments;
  size_t result_count = 1;  // For an operator that the user supplies.
};

// What cannot be translated gives an unknown, and is reported only if an output needs it.
Item invoke(Trace& trace, const Invocation& invocation);

std::vector<std::string> operator_names();

// On tensors.
Operators activation_operators();
Operators arithmetic_operators();
Operators arrangement_operators();
Operators attention_operators();
Operators convolution_operators();
Operators creation_operators();
Operators indexing_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators property_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators scatter_operators();
Operators signal_operators();
Operators sorting_operators();
Operators view_operators();
// On Python's own types. Many have namesakes on tensors.
Operators container_operators();
Operators number_operators();

}  // namespace forerun::import::torch
