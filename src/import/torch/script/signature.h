// The arguments and results of a method, as flat lists of tensors.
#pragma once

#include "import/torch/program.h"
#include "import/torch/script/interpreter.h"

namespace forerun::import::torch {

// One argument, or a part of one.
struct Parameter {
  enum Kind : uint8_t { left_out, tensor, number, tuple, list, dict };
  Kind kind = left_out;
  std::string name;
  DType dtype = DType::float32;
  std::optional<Shape> shape;  // An example.
  std::vector<Parameter> parts;
  std::string key;  // Within a dictionary or a named tuple.
};

// All but `self`. One with a default is left out unless `fed` names it. A list has one item and a
// dictionary none, as their types say no more.
std::vector<Parameter> read_parameters(Code& code, const Routine& method,
                                       const std::vector<std::string>& fed);
// Takes the lengths, keys and types of an argument from an example, or from what a survey left.
void learn_from(const Item& example, Parameter& parameter, int depth = 0);

// The tensors and numbers, in order.
std::vector<Parameter*> leaves_of(std::vector<Parameter>& parameters);
// Takes one value for each leaf. In a survey they are unknowns, and lists and dictionaries are
// open.
Item make_argument(Trace& trace, const Parameter& parameter, const Value*& next);

// Gives false where it is not known how many outputs there are.
bool flatten_result(Trace& trace, const Item& result, const Expression& type,
                    const std::string& key, std::vector<Program::Output>& outputs, int depth = 0);

}  // namespace forerun::import::torch
