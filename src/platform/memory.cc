#include "platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <algorithm>
#include <cstdint>
#include <new>

#include "core/budget.h"
#include "core/fail.h"
#include "platform/control_group.h"

namespace forerun {
namespace {

constexpr size_t huge_page = size_t{2} << 20;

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

// A block that counts against the memory limit. Smaller ones are not worth the bookkeeping.
struct CountedBlock {
  static constexpr size_t least_bytes = size_t{16} << 10;

  CountedBlock(size_t bytes, size_t alignment)
      : reservation(bytes), memory(allocate_aligned(bytes, alignment)) {}

  Budget::Reservation reservation;
  std::shared_ptr<std::byte> memory;
};

}  // namespace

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
  if (bytes < CountedBlock::least_bytes) return allocate_aligned(bytes, cache_line);
  if (bytes > Budget::limit_on(bytes, 0)) {
    fail(Error::Kind::limit, "a tensor needs {} bytes of memory, and the machine has {}", bytes,
         machine_memory());
  }
  try {
    const bool is_huge = bytes >= huge_page;
    const auto block = std::make_shared<CountedBlock>(bytes, is_huge ? huge_page : cache_line);
    if (is_huge) madvise(block->memory.get(), bytes / huge_page * huge_page, MADV_HUGEPAGE);
    return {block, block->memory.get()};
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::limit, "out of memory for a tensor of {} bytes", bytes);
  }
}

}  // namespace forerun
