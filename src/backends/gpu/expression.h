// A tensor as the code that gives its elements. It takes memory and a launch only when it must.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/plan.h"

namespace forerun::gpu {

class Kernel;
struct Expression;
using ExpressionRef = std::shared_ptr<Expression>;
using Expressions = std::vector<ExpressionRef>;

// The names of the functions through which a kernel's `main` hands over a value at index i:
// store(i, finish(i, value)). `finish` holds the element-wise work that is spliced in.
struct Sink {
  std::string finish;
  std::string store;
  DType dtype;  // Of what `finish` gives.
};

// Elements are known by their row-major index, so there is no shape, and a reshape costs nothing.
struct Expression {
  DType dtype = DType::float32;
  int64_t count = 0;
  Expressions operands;  // All that the code reads.

  // 4 if `element` or `main` can give a quad at a time. See `IndexMap`.
  int width = 1;
  // The cost of one element beside that of the operands, where an addition is 1.
  int work = 1;
  // Whether the code loops. Such code runs once for each element, and one to a kernel.
  bool heavy = false;
  StepTime label;

  // One of the following is set.
  BufferRef buffer;
  std::optional<double> number;  // Every element.
  // The body of a scalar function of a0, a1..., which are the operands' elements at the same index.
  std::string formula;
  // Defines `$T $self(int i)` for the given width, and gives its name.
  std::function<std::string(Kernel&, int width)> element;
  // Defines the `main` of a kernel whose threads work together, and sets its launch size.
  std::function<void(Kernel&, const Sink&)> main;
};

// 4 if all of the sizes are multiples of 4, else 1.
constexpr int width_for(auto... sizes) { return ((sizes % 4 == 0) && ...) ? 4 : 1; }

}  // namespace forerun::gpu
