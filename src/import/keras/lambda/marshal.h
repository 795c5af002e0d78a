// Reads a code object from what Python's `marshal` writes, in Python 2.7 and 3.5 to 3.14.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/keras/config.h"

namespace forerun::import::keras {

struct Code {
  // The fields of a code object changed in these versions.
  enum Layout : uint8_t { python_2, python_3, python_3_8, python_3_11 };

  Layout layout = python_2;
  size_t positional_count = 0;
  size_t keyword_only_count = 0;
  bool takes_any_number = false;  // It has *args or **kwargs.
  std::string instructions;
  // A tuple is a list. What no lowering can use, such as a set or inner code, is a dictionary.
  std::vector<Config> constants;
  std::vector<std::string> names;  // Of globals and attributes.
  // The parameters, the other locals, the cells, and last the variables of the closure.
  std::vector<std::string> variables;
  size_t first_cell = 0;  // What an instruction's index of a cell counts from.
};

Code read_code(std::string_view marshalled);

// Holds the copies of Python's values to a total size, which nested ones could otherwise double
// with each step.
class CopyBudget {
 public:
  void spend(const Config& value);

 private:
  size_t spent_ = 0;
};

// Python's values that JSON has no word for, as Keras spells them.
Config slice_of(Config start, Config stop, Config step);
Config tagged(std::string_view class_name);

}  // namespace forerun::import::keras
