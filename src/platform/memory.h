// Aligned blocks of memory.
#pragma once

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

}  // namespace forerun
