// A formula as a list of calls to block kernels.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/formula_limits.h"
#include "core/function.h"
#include "kernels/elementwise/block.h"

namespace forerun::kernels {

// Steps read and write places. With n operands, places 0 to n - 1 are those, place n is the result,
// which the last step alone writes, and the `buffers()` places after it hold what lies between.
class BlockProgram {
 public:
  // The operands as stored and as read, the terms, two operands widened, and the result.
  static constexpr int most_places = 2 * most_formula_operands + most_formula_terms + 3;

  struct Operand {
    DType stored;
    DType read_as;
  };

  struct Step {
    BlockKernel kernel;
    float alpha;
    float beta;
    std::array<uint8_t, 3> sources;
    uint8_t source_count;
    uint8_t target;
    DType dtype;  // Of the target.
  };

  // Throws where the formula is too long or a function is not defined on its operands' type.
  void compile(std::span<const Term> formula, std::span<const Operand> operands, DType result);

  std::span<const Step> steps() const { return {steps_.data(), step_count_}; }
  int buffers() const { return buffers_; }
  // The bytes in the largest element that any step handles.
  int64_t widest() const { return widest_; }
  // What one element costs, in the unit of `Workers`.
  int64_t cost() const { return cost_; }

 private:
  // A term takes four steps at most: two that widen, its own, and one that narrows.
  static constexpr int most_steps = most_formula_operands + 4 * most_formula_terms + 1;

  // While steps are added, a value is an operand's number, or a step's after those.
  using Value = uint8_t;

  DType dtype_of_value(Value value) const;
  Value add_step(BlockKernel kernel, const Function& function, std::span<const Value> sources,
                 DType dtype, int64_t cost);
  Value add_cast(Value value, DType dtype);
  Value add_function(const Function& function, std::array<Value, 3> sources);
  size_t add_multiply_add(std::span<const Term> formula, size_t first, std::span<Value> values);
  void assign_places();

  std::array<Step, most_steps> steps_;
  size_t step_count_ = 0;
  std::array<DType, most_formula_operands> operands_;
  size_t operand_count_ = 0;
  int buffers_ = 0;
  int64_t widest_ = 1;
  int64_t cost_ = 0;
};

}  // namespace forerun::kernels
