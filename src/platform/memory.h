// Aligned blocks of memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace forerun {

inline constexpr size_t cache_line = 64;

// `bytes` of uninitialised memory on a cache line; a large block lies on huge pages. Throws a limit
// error where the machine does not have that much.
std::shared_ptr<std::byte> allocate(size_t bytes);

// A size of at least `bytes` for a block that will be used whole. The system supplies a huge page
// sooner than a quarter as many bytes of small ones.
size_t in_whole_pages(size_t bytes);

// The memory of the machine, or of this process's control group if that is less.
size_t machine_memory();

// What `bytes` must not exceed, given a limit that may be 0 for the machine's memory.
size_t memory_allowed(size_t bytes, size_t memory_limit);

// While one lives, `allocate` holds the blocks of its thread to a limit in all. It goes with the
// thread because a Tensor is made without a context, by extensions too.
class MemoryLimit {
 public:
  explicit MemoryLimit(size_t bytes);
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

 private:
  friend class CountedBlock;

  MemoryLimit* outer_;
  size_t bytes_;
  std::shared_ptr<std::atomic<size_t>> held_;  // Null until a block is counted.
};

}  // namespace forerun
