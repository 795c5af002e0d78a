#include "platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "core/fail.h"
#include "platform/control_group.h"
#include "platform/system.h"

namespace forerun {
namespace {

constexpr size_t huge_page = size_t{2} << 20;

thread_local MemoryLimit* current_limit = nullptr;

std::shared_ptr<std::byte> allocate_aligned(size_t bytes, size_t alignment) {
  // Rounding up by hand is several times quicker than the allocator's own aligned path.
  std::shared_ptr<std::byte[]> block =
      std::make_shared_for_overwrite<std::byte[]>(bytes + alignment);
  std::byte* first = block.get() + (-reinterpret_cast<uintptr_t>(block.get()) & (alignment - 1));
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(block.get(), first - block.get());
  ASAN_POISON_MEMORY_REGION(first + bytes, block.get() + alignment - first);
#endif
  return {std::move(block), first};
}

}  // namespace

// A block that counts against the memory limit, on whichever thread it ends.
class CountedBlock {
 public:
  static constexpr size_t least_bytes = size_t{16} << 10;  // Less is not worth the bookkeeping.

  CountedBlock(size_t bytes, size_t alignment) : bytes_(bytes) {
    if (current_limit != nullptr) {
      if (!current_limit->held_) current_limit->held_ = std::make_shared<std::atomic<size_t>>();
      held_ = current_limit->held_;
      const size_t held = *held_;
      if (const size_t limit = memory_allowed(held + bytes, current_limit->bytes_);
          held + bytes > limit) {
        fail(Error::Kind::limit,
             "{} bytes of memory are needed beside the {} in use, and the memory limit is {}",
             bytes, held, limit);
      }
    }
    memory_ = allocate_aligned(bytes, alignment);
    if (held_) *held_ += bytes;
  }
  ~CountedBlock() {
    if (held_) *held_ -= bytes_;
  }
  CountedBlock(const CountedBlock&) = delete;
  CountedBlock& operator=(const CountedBlock&) = delete;

  std::byte* data() const { return memory_.get(); }

 private:
  size_t bytes_;
  std::shared_ptr<std::atomic<size_t>> held_;
  std::shared_ptr<std::byte> memory_;
};

MemoryLimit::MemoryLimit(size_t bytes)
    : outer_(std::exchange(current_limit, this)), bytes_(bytes) {}

MemoryLimit::~MemoryLimit() { current_limit = outer_; }

size_t memory_allowed(size_t bytes, size_t memory_limit) {
  // Any machine has this much, and reading the control group would slow a small model's load.
  constexpr size_t surely_there = size_t{16} << 20;
  return memory_limit != 0 ? memory_limit : bytes <= surely_there ? surely_there : machine_memory();
}

size_t machine_memory() {
  static const size_t bytes =
      std::min(static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
               control_group_memory().value_or(SIZE_MAX));
  return bytes;
}

size_t in_whole_pages(size_t bytes) {
  const size_t rest = bytes % huge_page;
  return rest < huge_page / 4 ? bytes : bytes - rest + huge_page;
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  require_minimum_cpu();  // Every way to a kernel leads through a tensor or an arena.
  if (bytes < CountedBlock::least_bytes) return allocate_aligned(bytes, cache_line);
  if (bytes > memory_allowed(bytes, 0)) {
    fail(Error::Kind::limit, "a tensor needs {} bytes of memory, and the machine has {}", bytes,
         machine_memory());
  }
  try {
    const bool is_huge = bytes >= huge_page;
    const auto block = std::make_shared<CountedBlock>(bytes, is_huge ? huge_page : cache_line);
    if (is_huge) madvise(block->data(), bytes / huge_page * huge_page, MADV_HUGEPAGE);
    return {block, block->data()};
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::limit, "out of memory for a tensor of {} bytes", bytes);
  }
}

}  // namespace forerun
