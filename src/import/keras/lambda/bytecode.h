// Decodes the straight-line instructions of any Python into one form.
#pragma once

#include <cstdint>
#include <vector>

#include "import/keras/lambda/marshal.h"

namespace forerun::import::keras {

// The first thirteen are in the order in which Python 3.11 numbers them, and the comparisons too.
enum class Operator : uint8_t {
  add,
  bit_and,
  floor_divide,
  shift_left,
  matrix_product,
  multiply,
  modulo,
  bit_or,
  power,
  shift_right,
  subtract,
  divide,
  bit_xor,
  less,
  less_equal,
  equal,
  not_equal,
  greater,
  greater_equal,
  old_divide,  // Python 2's, which floors integers.
  subscript,
};

// Works on a stack. The empty slots that newer Pythons keep beside a function are left out, and a
// method is loaded as any other attribute.
struct Instruction {
  enum Action : uint8_t {
    load_constant,
    load_integer,
    load_variable,
    store_variable,
    load_global,
    load_attribute,
    import_module,
    import_from,

    pop,
    copy,    // The item that is `argument` deep, where the top is 1.
    swap,    // The top with that item.
    rotate,  // The top goes to that item's place.

    negate,
    invert,
    logical_not,
    binary,  // `argument` is an `Operator`.

    build_list,
    build_slice,
    subscript_range,  // Bits 0 and 1 say whether the stack has a start and a stop.
    append,
    extend,
    join_lists,
    unpack,

    name_arguments,   // The constant that names the last arguments of the next call.
    call,             // `argument` counts the arguments.
    call_with_names,  // The same, with the names on top.
    call_with_pairs,  // The low byte counts the arguments, and the next the names with values.
    call_with_list,

    return_top,
  };

  Action action;
  uint32_t argument = 0;
};

// Ends with the first `return_top`. Throws, as unsupported, on a branch, a loop or the like.
std::vector<Instruction> decode(const Code& code);

}  // namespace forerun::import::keras
