// The memory of a model's key-value caches, in which steps are appended without a copy.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "forerun/tensor.h"
#include "platform/fork.h"

namespace forerun::cpu {

// A cache [batch, heads, steps, depth] is a view of a block that has room for more steps. What any
// view has shown never changes, so only the view that ends where the block's steps do can grow.
// A view is known by its address and strides, however it has travelled through the caller's code.
class KvCaches {
 public:
  // A cache of `shape` that starts with the steps of `past`, if that is allocated. The caller must
  // write the other steps, and only if `rewrites` may it write those of `past` too.
  Tensor extend(const Tensor& past, DType dtype, const Shape& shape, bool rewrites);

  bool holds(const Tensor& tensor) const { return find(tensor) != nullptr; }

 private:
  struct Block;
  std::shared_ptr<Block> find(const Tensor& view) const;

  mutable ForkSafeMutex mutex_;
  std::map<const std::byte*, std::weak_ptr<Block>> blocks_;  // By their first byte.
};

}  // namespace forerun::cpu
