#include "backends/gpu/planner.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/numbers.h"

namespace forerun::gpu {
namespace {

// The work that is cheaper to repeat than to store, and the most that goes into one kernel.
constexpr int repeatable_work = 2;
constexpr int most_work = 120;
// Every kernel may need to bind its result and the status.
constexpr int reserved_bindings = 2;

int total_work(const Expression& x) {
  int total = x.work;
  for (const ExpressionRef& operand : x.operands) total += total_work(*operand);
  return total;
}

int total_bindings(const Expression& x) {
  int total = x.buffer ? 1 : 0;
  for (const ExpressionRef& operand : x.operands) total += total_bindings(*operand);
  return total;
}

}  // namespace

void check_size(DType dtype, int64_t count, const Traits& traits) {
  // Indices are ints, with room for the last group to overshoot.
  const int64_t most = std::min<int64_t>(
      static_cast<int64_t>(traits.most_buffer_bytes / size_of(dtype)), int64_t{1} << 30);
  if (count > most) {
    fail(Error::Kind::device, "a tensor of {} {} elements is beyond the GPU's limit of {}", count,
         dtype, most);
  }
}

DType Planner::storage(DType dtype) const {
  if (is_float(dtype)) return half_ ? DType::float16 : DType::float32;
  return size_of(dtype) == 1 ? dtype : DType::int32;
}

ExpressionRef Planner::literal(const Tensor& tensor) const {
  if (tensor.count() == 1) return number(tensor.dtype(), 1, to_number(tensor));
  // Vectors, such as biases and scales, are too small to gain from float16.
  const auto long_axes = std::count_if(tensor.shape().begin(), tensor.shape().end(),
                                       [](int64_t extent) { return extent > 1; });
  const bool is_vector = is_float(tensor.dtype()) && long_axes == 1;
  const BufferRef buffer =
      allocate(is_vector ? DType::float32 : storage(tensor.dtype()), tensor.count());
  buffer->literal = tensor;
  return contents(buffer, tensor.dtype());
}

ExpressionRef Planner::number(DType dtype, int64_t count, double value) {
  return std::make_shared<Expression>(
      Expression{.dtype = dtype, .count = count, .width = 4, .work = 0, .number = value});
}

ExpressionRef Planner::contents(const BufferRef& buffer, DType dtype) {
  return std::make_shared<Expression>(
      Expression{.dtype = dtype, .count = buffer->count, .width = 4, .work = 0, .buffer = buffer});
}

ExpressionRef Planner::make(Expression x, double flops) {
  check_size(DType::uint8, x.count, traits());
  x.label = label(flops);
  for (const ExpressionRef& operand : x.operands) {
    const bool too_wide = total_bindings(x) > traits().most_bindings - reserved_bindings;
    if (too_wide ? total_bindings(*operand) > 1 : total_work(x) > most_work && operand->work > 0) {
      stored(operand);
    }
  }
  return std::make_shared<Expression>(std::move(x));
}

ExpressionRef Planner::formula(DType dtype, Expressions operands, std::string body, int work) {
  const ExpressionRef* heavy = nullptr;
  for (const ExpressionRef& operand : operands) {
    if (heavy_source(*operand) == nullptr) continue;
    if (heavy != nullptr) stored(*heavy);
    heavy = &operand;
  }
  const int64_t count = operands[0]->count;
  return make({.dtype = dtype,
               .count = count,
               .operands = std::move(operands),
               .width = 4,
               .work = work,
               .formula = std::move(body)});
}

ExpressionRef Planner::view(const ExpressionRef& x, const IndexMap& map) {
  const int64_t count = map.count();
  if (x->number) return number(x->dtype, count, *x->number);
  if (map.is_identity() && count == x->count) return x;
  const bool in_quads = map.keeps_quads() || map.repeats_in_quads();
  return make({.dtype = x->dtype,
               .count = count,
               .operands = {count > x->count ? often(x) : once(x)},
               .width = in_quads ? 4 : 1,
               // Neighbours that lie far apart take a cache line each.
               .work = std::abs(map.inner_stride()) > 2 ? 4 : 1,
               .element = [x, map](Kernel& kernel, int width) {
                 return kernel.define("$T $self(int i) { return $T($x($place(i))); }",
                                      {{"T", type_name(x->dtype, width)},
                                       {"x", kernel.reader(x, map.keeps_quads() ? width : 1)},
                                       {"place", kernel.index_function(map)}});
               }});
}

ExpressionRef Planner::broadcast(const ExpressionRef& x, const Shape& shape, const Shape& target) {
  return view(x, {target, broadcast_strides(shape, row_major_strides(shape), target)});
}

ExpressionRef Planner::once(const ExpressionRef& x) {
  return heavy_source(*x) != nullptr ? stored(x) : x;
}

ExpressionRef Planner::often(const ExpressionRef& x) {
  return total_work(*x) > repeatable_work ? stored(x) : once(x);
}

ExpressionRef Planner::stored(const ExpressionRef& x) {
  if (!x->buffer) stored_as(x, storage(x->dtype));
  return x;
}

BufferRef Planner::stored_as(const ExpressionRef& x, DType dtype) {
  if (x->buffer && x->buffer->dtype == dtype) return x->buffer;
  BufferRef buffer = allocate(dtype, x->count);
  if (x->buffer && x->buffer->literal.allocated()) {
    buffer->literal = x->buffer->literal;
    return buffer;
  }
  write(x, buffer, IndexMap::identity(x->count));
  if (!x->buffer) *x = *contents(buffer, x->dtype);
  return buffer;
}

BufferRef Planner::allocate(DType dtype, int64_t count) const {
  check_size(dtype, count, traits());
  return std::make_shared<Buffer>(Buffer{dtype, count});
}

void Planner::write(const ExpressionRef& x, const BufferRef& buffer, const IndexMap& map) {
  Kernel kernel(plan_);
  const Expression* heavy = heavy_source(*x);
  const Expression& chief = heavy != nullptr ? *heavy : *x;
  if (chief.main) {
    chief.main(kernel,
               {kernel.finisher(x, chief), kernel.writer(buffer, map, chief.width), x->dtype});
  } else {
    const int width = std::min(chief.width, width_for(x->count));
    kernel.set_main(R"(
      int i = (GROUP * $threads + THREAD) * $width;
      if (i < $count) $store(i, $x(i));)",
                    {{"width", width},
                     {"count", kernel.uniform(x->count)},
                     {"x", kernel.reader(x, width)},
                     {"store", kernel.writer(buffer, map, width)}},
                    threads() / 2, divide_up(x->count / width, threads() / 2));
  }
  plan_.steps.push_back(std::move(kernel).finish(chief.label.op.empty() ? label_ : chief.label));
}

void Planner::add_step(Kernel kernel, double flops) {
  plan_.steps.push_back(std::move(kernel).finish(label(flops)));
}

void Planner::add_step(std::shared_ptr<const Routine> routine, std::vector<Binding> bindings,
                       double flops) {
  Step step{.bindings = std::move(bindings), .routine = std::move(routine), .label = label(flops)};
  step.label.op += " (" + step.routine->name + ")";
  plan_.steps.push_back(std::move(step));
}

StepTime Planner::label(double flops) const {
  StepTime result = label_;
  result.flops = flops;
  return result;
}

}  // namespace forerun::gpu
