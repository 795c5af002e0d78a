#include "graph/ops/control.h"

#include <algorithm>

#include "core/numbers.h"
#include "core/run.h"
#include "core/tensor/elements.h"
#include "forerun/tensor/threads.h"
#include "graph/ops/checks.h"

namespace forerun::op {
namespace {

// The list, as a tensor that nothing else can see and that has room for item `index`.
Tensor writable_list(const Tensor& list, int64_t index, const Tensor& item) {
  if (list.rank() == 0) misuse("a list has rank 0");
  if (index < 0) misuse("the index {} of a list is negative", index);
  Shape shape = item.shape();
  shape.insert(0, std::max(list.shape()[0], checked_add(index, 1)));
  const size_t used = list.byte_count();
  if (used > 0 && list.shape().slice(1, list.rank()) != item.shape()) {
    unsupported("an item of shape {} does not fit the list {}", item.shape(), list.shape());
  }
  const size_t needed = Type{item.dtype(), shape}.byte_count();
  const bool stays = !list.is_shared() && list.capacity() >= needed;
  const int64_t spare = needed > used ? list.count() : 0;
  const Tensor storage = stays ? list : Tensor(item.dtype(), {shape.count() + spare});
  if (!stays && used > 0) copy_elements(list, storage);
  clear_elements(storage, list.count(), shape.count());
  return storage.view(shape);
}

}  // namespace

Types If::infer(const Operands& in) const {
  expect_one_element(in[0], "the condition");
  return results;
}

Types While::infer(const Operands& /*in*/) const { return results; }

Types ListReserve::infer(const Operands& in) const {
  expect_elements(in, 0, 1, "the length of a list");
  return {{dtype}};
}

std::vector<Tensor> ListReserve::run(std::span<const Tensor> in) const {
  return {Tensor(dtype, {to_integer(in[0]), 0})};
}

Types ListSet::infer(const Operands& in) const {
  expect_indices(in[1]);
  expect_one_element(in[1], "the index");
  expect_dtype(in[2], in[0].dtype, "the item");
  std::optional<Shape> shape = in[2].shape;
  if (shape) shape->insert(0, Shape::free);
  return {{in[0].dtype, shape}};
}

std::vector<Tensor> ListSet::run(std::span<const Tensor> in) {
  const int64_t index = to_integer(in[1]);
  const Tensor list = writable_list(in[0], index, in[2]);
  copy_elements(in[2], list, index * in[2].count());
  return {list};
}

Types Check::infer(const Operands& in) const {
  expect_one_element(in[1], "the condition");
  return {in[0]};
}

std::vector<Tensor> Custom::run(std::span<const Tensor> in, Run& run) const {
  const ThreadLimit limit(run.workers.count());  // For the user's own arithmetic on tensors.
  return compute(in);
}

}  // namespace forerun::op
