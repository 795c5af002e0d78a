#include "backends/cpu/language/kv_caches.h"

#include <atomic>
#include <mutex>

#include "core/sizes.h"
#include "kernels/movement/copy.h"

namespace forerun::cpu {

struct KvCaches::Block {
  Tensor storage;  // With all the room.
  std::atomic<int64_t> steps;

  const std::byte* data() const { return static_cast<const std::byte*>(storage.data()); }
  int64_t room() const { return storage.shape()[2]; }

  // The step at which a view starts, or -1 if it is no run of whole steps.
  int64_t first_step(const Tensor& view) const {
    const int64_t offset = static_cast<const std::byte*>(view.data()) - data();
    const int64_t step_bytes = storage.shape()[3] * static_cast<int64_t>(size_of(storage.dtype()));
    if (view.dtype() != storage.dtype() || offset % step_bytes != 0) return -1;
    for (int axis = 0; axis < 4; ++axis) {
      if (axis != 2 && view.shape()[axis] != storage.shape()[axis]) return -1;
      if (view.shape()[axis] > 1 && view.strides()[axis] != storage.strides()[axis]) return -1;
    }
    return offset / step_bytes + view.shape()[2] <= room() ? offset / step_bytes : -1;
  }

  static Tensor view(const std::shared_ptr<Block>& block, int64_t first, int64_t steps) {
    const Tensor& all = block->storage;
    return Tensor::wrap(all.dtype(), all.shape(), {block->data(), all.byte_count()}, block)
        .slice(2, first, first + steps);
  }
};

std::shared_ptr<KvCaches::Block> KvCaches::find(const Tensor& view) const {
  if (!view.allocated() || view.rank() != 4 || view.count() == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(static_cast<const std::byte*>(view.data()));
  std::shared_ptr<Block> block =
      after != blocks_.begin() ? std::prev(after)->second.lock() : nullptr;
  return block != nullptr && block->first_step(view) >= 0 ? block : nullptr;
}

Tensor KvCaches::extend(const Tensor& past, DType dtype, const Shape& shape, bool rewrites) {
  if (shape.count() == 0) return {dtype, shape};
  const int64_t past_steps = past.allocated() ? past.shape()[2] : 0;
  const std::shared_ptr<Block> old = find(past);
  if (old != nullptr && !rewrites) {
    const int64_t first = old->first_step(past);
    int64_t end = first + past_steps;
    if (first + shape[2] <= old->room() &&
        old->steps.compare_exchange_strong(end, first + shape[2])) {
      return Block::view(old, first, shape[2]);
    }
  }

  // Only a caller who has fed a cache back gets room to spare, and with it a view that has gaps.
  Shape room = shape;
  if (old != nullptr && !rewrites) room[2] += 64 + shape[2] / 4;
  const std::shared_ptr<Block> block(new Block{Tensor(dtype, room), shape[2]});
  if (past_steps > 0) {
    kernels::StridedCopy(size_of(dtype), past.shape(), past.strides(), block->storage.strides())(
        past.data(), block->storage.data(), Workers());
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(blocks_, [](const auto& entry) { return entry.second.expired(); });
  blocks_[block->data()] = block;
  return Block::view(block, 0, shape[2]);
}

}  // namespace forerun::cpu
