#include "import/keras/lambda/bytecode.h"

#include <algorithm>

#include "core/fail.h"

namespace forerun::import::keras {
namespace {

// The Pythons that number their straight-line instructions alike.
enum Dialect : uint8_t { v2_7, v3_5, v3_6, v3_11, v3_13, v3_14, dialect_count };

// What an opcode becomes, besides the instructions that keep their argument as it is.
enum Special : uint8_t {
  nothing = Instruction::return_top + 1,
  extended_argument,
  null,
  global,
  attribute,
  load_cell,
  load_two,
  store_two,
  store_and_load,
  return_constant,
  numbered_operator,
  comparison,
  copy_two,
  spread_call,
  intrinsic,
  branch,
  inner_function,
};

struct Opcode {
  uint8_t numbers[dialect_count];  // 0 where a dialect lacks it.
  uint8_t meaning;
  int argument = -1;  // In place of its own.
};

namespace table {

using enum Instruction::Action;

constexpr Opcode operating(uint8_t number, Operator kind, bool in_python_3 = true) {
  const uint8_t later = in_python_3 ? number : 0;
  return {{number, later, later}, binary, static_cast<int>(kind)};
}

// clang-format off
constexpr Opcode opcodes[] = {
    // 2.7  3.5  3.6 3.11 3.13 3.14
    {{  9,   9,   9,   9,  30,  27}, nothing},            // NOP
    {{ 10,  10,  10,  10,   0,   0}, nothing},            // UNARY_POSITIVE
    {{  0,   0,  82,  82,   0,   0}, nothing},            // LIST_TO_TUPLE
    {{  0,   0,   0, 151, 149, 128}, nothing},            // RESUME
    {{  0,   0,   0, 149,  62,  60}, nothing},            // COPY_FREE_VARS
    {{  0,   0,   0, 166,   0,   0}, nothing},            // PRECALL
    {{  0,   0,   0,   0,  40,  39}, nothing},            // TO_BOOL
    {{  0,   0,   0,   2,  34,  33}, null},               // PUSH_NULL
    {{145, 144, 144, 144,  71,  69}, extended_argument},
    {{  0,   0,   0, 173,  55,  53}, intrinsic},          // CALL_INTRINSIC_1

    {{100, 100, 100, 100,  83,  82}, load_constant},
    {{  0,   0,   0,   0,   0,  94}, load_integer},       // LOAD_SMALL_INT
    {{124, 124, 124, 124,  85,  84}, load_variable},      // LOAD_FAST
    {{  0,   0,   0, 127,  87,  88}, load_variable},      // LOAD_FAST_CHECK
    {{  0,   0,   0,   0,   0,  86}, load_variable},      // LOAD_FAST_BORROW
    {{  0,   0,   0,   0,  88,  89}, load_two},           // LOAD_FAST_LOAD_FAST
    {{  0,   0,   0,   0,   0,  87}, load_two},           // The same, borrowed.
    {{136, 136, 136, 137,  84,  83}, load_cell},          // LOAD_DEREF
    {{125, 125, 125, 125, 110, 112}, store_variable},     // STORE_FAST
    {{  0,   0,   0,   0, 111, 113}, store_and_load},
    {{  0,   0,   0,   0, 112, 114}, store_two},
    {{116, 116, 116, 116,  91,  92}, global},
    {{106, 106, 106, 106,  82,  80}, attribute},
    {{  0,   0, 160, 160,   0,   0}, load_attribute},     // LOAD_METHOD
    {{108, 108, 108, 108,  75,  73}, import_module},
    {{109, 109, 109, 109,  74,  72}, import_from},

    {{  1,   1,   1,   1,  32,  31}, pop},
    {{  4,   4,   4,   0,   0,   0}, copy, 1},            // DUP_TOP
    {{  0,   5,   5,   0,   0,   0}, copy_two},
    {{  0,   0,   0, 120,  61,  59}, copy},
    {{  0,   0,   0,  99, 115, 117}, swap},
    {{  2,   2,   2,   0,   0,   0}, rotate, 2},
    {{  3,   3,   3,   0,   0,   0}, rotate, 3},
    {{  5,   0,   6,   0,   0,   0}, rotate, 4},

    {{ 11,  11,  11,  11,  42,  41}, negate},
    {{ 12,  12,  12,  12,  43,  42}, logical_not},
    {{ 15,  15,  15,  15,  41,  40}, invert},
    {{  0,   0,   0, 122,  45,  44}, numbered_operator},  // BINARY_OP
    {{107, 107, 107, 107,  58,  56}, comparison},
    {{ 25,  25,  25,  25,   5,   0}, binary, static_cast<int>(Operator::subscript)},
    {{  0,  16,  16,   0,   0,   0}, binary, static_cast<int>(Operator::matrix_product)},
    {{  0,  17,  17,   0,   0,   0}, binary, static_cast<int>(Operator::matrix_product)},
    // Up to 3.10 each operator has an opcode, and another for its form in place.
    operating(19, Operator::power),             operating(67, Operator::power),
    operating(20, Operator::multiply),          operating(57, Operator::multiply),
    operating(21, Operator::old_divide, false), operating(58, Operator::old_divide, false),
    operating(22, Operator::modulo),            operating(59, Operator::modulo),
    operating(23, Operator::add),               operating(55, Operator::add),
    operating(24, Operator::subtract),          operating(56, Operator::subtract),
    operating(26, Operator::floor_divide),      operating(28, Operator::floor_divide),
    operating(27, Operator::divide),            operating(29, Operator::divide),
    operating(62, Operator::shift_left),        operating(75, Operator::shift_left),
    operating(63, Operator::shift_right),       operating(76, Operator::shift_right),
    operating(64, Operator::bit_and),           operating(77, Operator::bit_and),
    operating(65, Operator::bit_xor),           operating(78, Operator::bit_xor),
    operating(66, Operator::bit_or),            operating(79, Operator::bit_or),

    {{102, 102, 102, 102,  52,  51}, build_list},         // BUILD_TUPLE
    {{103, 103, 103, 103,  47,  46}, build_list},
    {{133, 133, 133, 133,  50,  49}, build_slice},
    {{ 30,   0,   0,   0,   0,   0}, subscript_range, 0}, // SLICE+0
    {{ 31,   0,   0,   0,   0,   0}, subscript_range, 1},
    {{ 32,   0,   0,   0,   0,   0}, subscript_range, 2},
    {{ 33,   0,   0,  26,   4,   1}, subscript_range, 3}, // And BINARY_SLICE.
    {{  0,   0, 145, 145,  80,  78}, append},
    {{  0,   0, 162, 162,  81,  79}, extend},
    {{  0, 149, 149,   0,   0,   0}, join_lists},         // BUILD_LIST_UNPACK
    {{  0, 152, 152,   0,   0,   0}, join_lists},         // BUILD_TUPLE_UNPACK
    {{  0,   0, 158,   0,   0,   0}, join_lists},         // The same, for a call.
    {{ 92,  92,  92,  92, 117, 119}, unpack},

    {{131, 131,   0,   0,   0,   0}, call_with_pairs},    // CALL_FUNCTION
    {{  0,   0, 131, 171,  53,  52}, call},
    {{  0,   0, 161,   0,   0,   0}, call},               // CALL_METHOD
    {{  0,   0, 141,   0,  57,  55}, call_with_names},
    {{  0,   0,   0, 172,   0,   0}, name_arguments},
    {{140, 140, 142, 142,  54,   4}, spread_call},        // CALL_FUNCTION_VAR and _EX
    {{ 83,  83,  83,  83,  36,  35}, return_top},
    {{  0,   0,   0, 121, 103,   0}, return_constant},

    // These are only told apart for the message.
    {{ 68,  68,  68,  68,  19,  16}, branch},             // GET_ITER
    {{111, 111, 111, 111,  98, 101}, branch},
    {{112, 112, 112, 112,  99, 102}, branch},
    {{114, 114, 114, 114,  97, 100}, branch},
    {{115, 115, 115, 115, 100, 103}, branch},
    {{120, 120, 120, 128,   0,   0}, branch},
    {{  0,   0, 117, 129,   0,   0}, branch},
    {{132, 132, 132, 132,  26,  23}, inner_function},
    {{135, 135, 135, 135,  94,  97}, inner_function},     // The cells that it reads.
};

}  // namespace table
// clang-format on

Dialect dialect_of(const Code& code) {
  constexpr char old_return = 83;
  const std::string& bytes = code.instructions;
  if (code.layout == Code::python_2) return v2_7;
  if (code.layout != Code::python_3_11) return bytes.ends_with(old_return) ? v3_5 : v3_6;
  // The code proper starts with RESUME 0, and what may come before that has other arguments.
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const auto number = static_cast<uint8_t>(bytes[at]);
    if (bytes[at + 1] != 0) continue;
    if (number == 151) return v3_11;
    if (number == 149) return v3_13;
    if (number == 128) return v3_14;
  }
  unsupported("its function is bytecode of a later Python than 3.14");
}

class Decoder {
 public:
  explicit Decoder(const Code& code)
      : code_(code), dialect_(dialect_of(code)), rest_(code.instructions) {}

  std::vector<Instruction> run() {
    constexpr size_t most_instructions = 1 << 14;
    for (uint32_t high = 0;
         decoded_.empty() || decoded_.back().action != Instruction::return_top;) {
      if (decoded_.size() > most_instructions) fail(Error::Kind::limit, "its function is too long");
      const uint8_t number = take();
      const uint32_t argument = take_argument(number, high);
      const auto* opcode = std::ranges::find_if(
          table::opcodes, [&](const Opcode& row) { return row.numbers[dialect_] == number; });
      if (opcode == std::end(table::opcodes) || number == 0) refuse(number);
      high = opcode->meaning == extended_argument ? argument : 0;
      add(*opcode, opcode->argument >= 0 ? opcode->argument : argument);
      follows_null_ = opcode->meaning == null;
    }
    return decoded_;
  }

 private:
  [[noreturn]] static void refuse(uint8_t number) {
    unsupported("its function does more than compute (Python's instruction {})", number);
  }

  uint8_t take() {
    if (rest_.empty()) invalid("its function does not return");
    const auto byte = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    return byte;
  }

  // From 3.6 every instruction has one byte for it, and from 3.11 words of zeros may follow.
  uint32_t take_argument(uint8_t number, uint32_t high) {
    constexpr uint8_t first_with_argument = 90;
    if (dialect_ < v3_6) {
      if (number < first_with_argument) return 0;
      const uint32_t low = take();
      return high << 16 | uint32_t{take()} << 8 | low;
    }
    const uint32_t argument = high << 8 | take();
    for (caches_ = 0; rest_.size() >= 2 && rest_[0] == 0; ++caches_) rest_.remove_prefix(2);
    return argument;
  }

  void emit(Instruction::Action action, uint32_t argument = 0) {
    decoded_.push_back({action, argument});
  }

  void emit_two(Instruction::Action first, Instruction::Action second, uint32_t arguments) {
    emit(first, arguments >> 4);
    emit(second, arguments & 15);
  }

  // Only the number of an instruction's caches tells Python 3.12 from 3.11.
  void add(const Opcode& opcode, uint32_t argument) {
    constexpr uint32_t arithmetic = 13, unary_positive = 5, list_to_tuple = 6;
    const uint8_t number = opcode.numbers[dialect_];
    switch (opcode.meaning) {
      case nothing:
      case null:
      case extended_argument: return;
      case intrinsic:
        if (argument != unary_positive && argument != list_to_tuple) refuse(number);
        return;
      case global:
        return emit(Instruction::load_global, dialect_ >= v3_11 ? argument >> 1 : argument);
      case attribute:
        return emit(Instruction::load_attribute, caches_ > 4 ? argument >> 1 : argument);
      case load_cell: return emit(Instruction::load_variable, code_.first_cell + argument);
      case load_two:
        return emit_two(Instruction::load_variable, Instruction::load_variable, argument);
      case store_two:
        return emit_two(Instruction::store_variable, Instruction::store_variable, argument);
      case store_and_load:
        return emit_two(Instruction::store_variable, Instruction::load_variable, argument);
      case copy_two: return emit_two(Instruction::copy, Instruction::copy, 0x22);
      case return_constant:
        emit(Instruction::load_constant, argument);
        return emit(Instruction::return_top);
      case numbered_operator:
        return emit(Instruction::binary, argument == 2 * arithmetic
                                             ? static_cast<uint32_t>(Operator::subscript)
                                             : argument % arithmetic);
      case comparison: {
        const uint32_t kind = argument >> (dialect_ >= v3_13 ? 5 : caches_ == 1 ? 4 : 0);
        if (kind > 5) unsupported("its function tests with `is` or `in`");
        return emit(Instruction::binary, static_cast<uint32_t>(Operator::less) + kind);
      }
      case spread_call:
        if (dialect_ == v3_14 ? !follows_null_ : argument != 0) {
          unsupported("its function mixes * or ** with other arguments in a call");
        }
        return emit(Instruction::call_with_list);
      case branch: unsupported("its function has a branch or a loop");
      case inner_function: unsupported("its function defines another, or has a comprehension");
      default: return emit(static_cast<Instruction::Action>(opcode.meaning), argument);
    }
  }

  const Code& code_;
  Dialect dialect_;
  std::string_view rest_;
  int caches_ = 0;  // After the instruction that was last taken.
  bool follows_null_ = false;
  std::vector<Instruction> decoded_;
};

}  // namespace

std::vector<Instruction> decode(const Code& code) { return Decoder(code).run(); }

}  // namespace forerun::import::keras
