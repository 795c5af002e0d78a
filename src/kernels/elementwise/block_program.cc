#include "kernels/elementwise/block_program.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/fail.h"

namespace forerun::kernels {
namespace {

// The type to compute in where `dtype` has no kernel of its own.
DType widened(DType dtype) {
  if (is_float(dtype)) return DType::float64;
  return dtype == DType::uint64 ? dtype : DType::int64;
}

bool is_transcendental(const Function& function) {
  return function.needs_float() || function.kind == Function::power;
}

// Whether term `reader` alone reads `operand`, and only once.
bool only_reader(std::span<const Term> formula, size_t reader, size_t operand) {
  for (size_t term = reader; term < formula.size(); ++term) {
    const auto& operands = formula[term].operands;
    const auto reads =
        std::count(operands.begin(), operands.begin() + formula[term].function.arity(), operand);
    if (reads != (term == reader ? 1 : 0)) return false;
  }
  return true;
}

}  // namespace

void BlockProgram::compile(std::span<const Term> formula, std::span<const Operand> operands,
                           DType result) {
  if (formula.size() > most_formula_terms) {
    fail(Error::Kind::limit, "a formula has {} terms; the limit is {}", formula.size(),
         most_formula_terms);
  }
  operand_count_ = operands.size();
  std::array<Value, most_formula_operands + most_formula_terms>
      values;  // By the formula's numbers.
  for (size_t i = 0; i < operand_count_; ++i) {
    operands_[i] = operands[i].stored;
    widest_ = std::max(widest_, static_cast<int64_t>(size_of(operands_[i])));
    values[i] = add_cast(static_cast<Value>(i), operands[i].read_as);
  }
  for (size_t term = 0; term < formula.size();) {
    if (const size_t fused = add_multiply_add(formula, term, values); fused > 0) {
      term += fused;
      continue;
    }
    std::array<Value, 3> sources{};
    for (int i = 0; i < formula[term].function.arity(); ++i) {
      sources[i] = values[formula[term].operands[i]];
    }
    values[operand_count_ + term] = add_function(formula[term].function, sources);
    ++term;
  }
  const Value last = formula.empty() ? 0 : values[operand_count_ + formula.size() - 1];
  add_cast(last, result);
  if (step_count_ == 0) add_step(cast_kernel(result, result), {}, {&last, 1}, result, 1);
  assign_places();
}

DType BlockProgram::dtype_of_value(Value value) const {
  return value < operand_count_ ? operands_[value] : steps_[value - operand_count_].dtype;
}

BlockProgram::Value BlockProgram::add_step(BlockKernel kernel, const Function& function,
                                           std::span<const Value> sources, DType dtype,
                                           int64_t cost) {
  Step& step = steps_[step_count_];
  step = {kernel, function.alpha, function.beta, {}, static_cast<uint8_t>(sources.size()),
          0,      dtype};
  for (size_t i = 0; i < sources.size(); ++i) step.sources[i] = sources[i];
  widest_ = std::max<int64_t>(widest_, static_cast<int64_t>(size_of(dtype)));
  cost_ += cost;
  return static_cast<Value>(operand_count_ + step_count_++);
}

BlockProgram::Value BlockProgram::add_cast(Value value, DType dtype) {
  const DType from = dtype_of_value(value);
  if (from == dtype) return value;
  const bool simd = from == DType::float32 || dtype == DType::float32;
  return add_step(cast_kernel(from, dtype), {}, {&value, 1}, dtype, simd ? 1 : 6);
}

BlockProgram::Value BlockProgram::add_function(const Function& function,
                                               std::array<Value, 3> sources) {
  const int first_number = function.kind == Function::select ? 1 : 0;
  const DType dtype = dtype_of_value(sources[first_number]);
  DType working = is_short_float(dtype) ? DType::float32 : dtype;
  BlockKernel kernel = vector_kernel(function.kind, working);
  int64_t cost = is_transcendental(function) ? 2 : 1;
  if (kernel == nullptr) {
    working = widened(dtype);
    kernel = vector_kernel(function.kind, working);
  }
  if (kernel == nullptr) {
    kernel = scalar_kernel(function.kind, working);
    cost = is_transcendental(function) ? 100 : 8;
  }
  if (kernel == nullptr) misuse("{} is not defined on {}", to_string(function.kind), dtype);

  const auto used = std::span(sources).first(function.arity());
  for (Value& source : used.subspan(first_number)) source = add_cast(source, working);
  if (function.compares()) return add_step(kernel, function, used, DType::boolean, cost);
  return add_cast(add_step(kernel, function, used, working, cost), dtype);
}

// Makes one step of a product, the sum after it and any clamp after that, from term `first` on.
// Gives the number of terms that it has taken, which is 0 where they are not of that form.
size_t BlockProgram::add_multiply_add(std::span<const Term> formula, size_t first,
                                      std::span<Value> values) {
  const auto continues = [&](size_t term, Function::Kind kind) {
    return term < formula.size() && formula[term].function.kind == kind &&
           only_reader(formula, term, operand_count_ + term - 1);
  };
  const Term& product = formula[first];
  if (product.function.kind != Function::multiply || !continues(first + 1, Function::add) ||
      dtype_of_value(values[product.operands[0]]) != DType::float32) {
    return 0;
  }
  const auto& addends = formula[first + 1].operands;
  const Value sources[] = {values[product.operands[0]], values[product.operands[1]],
                           values[addends[addends[0] == operand_count_ + first ? 1 : 0]]};
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const bool clamps = continues(first + 2, Function::clamp);
  const Function bounds =
      clamps ? formula[first + 2].function : Function{Function::clamp, -infinity, infinity};
  const size_t taken = clamps ? 3 : 2;
  values[operand_count_ + first + taken - 1] =
      add_step(multiply_add_kernel(), bounds, sources, DType::float32, 1);
  return taken;
}

// A buffer is free again after the last step that reads it.
void BlockProgram::assign_places() {
  std::array<uint8_t, most_formula_operands + most_steps> last_reader;
  for (size_t i = 0; i < step_count_; ++i) {
    last_reader[operand_count_ + i] = static_cast<uint8_t>(i);
    for (int k = 0; k < steps_[i].source_count; ++k) {
      last_reader[steps_[i].sources[k]] = static_cast<uint8_t>(i);
    }
  }
  const auto result = static_cast<int>(operand_count_);
  uint64_t taken = (uint64_t{2} << result) - 1;
  for (size_t i = 0; i < step_count_; ++i) {
    Step& step = steps_[i];
    step.target = static_cast<uint8_t>(i + 1 == step_count_ ? result : std::countr_one(taken));
    taken |= uint64_t{1} << step.target;
    buffers_ = std::max(buffers_, step.target - result);
    for (uint8_t& source : std::span(step.sources).first(step.source_count)) {
      if (source < result) continue;
      const bool done = last_reader[source] == i;
      source = steps_[source - result].target;
      if (done) taken &= ~(uint64_t{1} << source);
    }
  }
}

}  // namespace forerun::kernels
