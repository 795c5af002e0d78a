// Places blocks of memory in one arena so that two share space only if they never live at once.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace forerun {

// A block is in use from the start of step `first` to the end of step `last`.
struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  std::vector<size_t> offsets;  // One for each block.
  size_t bytes = 0;
};

ArenaLayout plan_arena(std::span<const Lifetime> blocks, size_t alignment);

}  // namespace forerun
