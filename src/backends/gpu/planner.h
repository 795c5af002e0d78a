// Builds expressions, decides which of them are stored, and so makes the steps of a plan.
//
// An expression stays code for as long as reading it again costs less than memory would. When one
// is stored, the formulas around a heavy expression become the end of that one's kernel.
#pragma once

#include <string>

#include "backends/gpu/device.h"
#include "backends/gpu/expression.h"
#include "backends/gpu/index_map.h"
#include "backends/gpu/kernel.h"

namespace forerun::gpu {

class Planner {
 public:
  // With `half`, floats between steps and matrices of weights are stored in float16.
  Planner(Device& device, bool half, Plan& plan) : device_(device), half_(half), plan_(plan) {}

  Device& device() const { return device_; }
  const Traits& traits() const { return device_.traits(); }
  // The threads in a group, unless a kernel has reason to differ.
  int threads() const { return std::min(256, traits().most_threads); }
  // How a tensor of this type is stored between steps.
  DType storage(DType dtype) const;

  // Names the expressions and steps that follow.
  void set_label(StepTime label) { label_ = std::move(label); }

  ExpressionRef literal(const Tensor& tensor) const;
  static ExpressionRef number(DType dtype, int64_t count, double value);
  static ExpressionRef contents(const BufferRef& buffer, DType dtype);

  // Its operands must have come through `once`, `often` or `stored`.
  ExpressionRef make(Expression x, double flops = 0);
  // See `Expression::formula`. The operands are equally long.
  ExpressionRef formula(DType dtype, Expressions operands, std::string body, int work = 1);
  ExpressionRef view(const ExpressionRef& x, const IndexMap& map);
  ExpressionRef broadcast(const ExpressionRef& x, const Shape& shape, const Shape& target);

  // x, fit for code that reads each element about once, that reads each many times, or in memory.
  ExpressionRef once(const ExpressionRef& x);
  ExpressionRef often(const ExpressionRef& x);
  ExpressionRef stored(const ExpressionRef& x);
  // A buffer that holds x in exactly this type.
  BufferRef stored_as(const ExpressionRef& x, DType dtype);

  BufferRef allocate(DType dtype, int64_t count) const;
  // Adds the step that computes x, and writes it where the map says.
  void write(const ExpressionRef& x, const BufferRef& buffer, const IndexMap& map);
  Kernel start_kernel() const { return Kernel(plan_); }
  void add_step(Kernel kernel, double flops);
  void add_step(std::shared_ptr<const Routine> routine, std::vector<Binding> bindings,
                double flops);

 private:
  StepTime label(double flops) const;

  Device& device_;
  bool half_;
  Plan& plan_;
  StepTime label_;
};

}  // namespace forerun::gpu
