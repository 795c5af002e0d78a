#include "backends/arena_planner.h"

#include <algorithm>
#include <numeric>

#include "core/sizes.h"

namespace forerun {

// The largest block goes first, each into the lowest gap among the blocks that it lives beside.
ArenaLayout plan_arena(std::span<const Lifetime> blocks, size_t alignment) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].bytes > blocks[b].bytes; });

  // Placed blocks are listed under each stretch of steps that they touch, which keeps the search
  // for neighbours short in a long graph.
  constexpr int stretch = 64;
  std::vector<std::vector<size_t>> placed;
  ArenaLayout layout{std::vector<size_t>(blocks.size())};
  std::vector<std::pair<size_t, size_t>> taken;
  for (const size_t index : order) {
    const Lifetime& block = blocks[index];
    if (block.bytes == 0) continue;
    placed.resize(std::max<size_t>(placed.size(), block.last / stretch + 1));
    taken.clear();
    for (int at = block.first / stretch; at <= block.last / stretch; ++at) {
      for (const size_t other : placed[at]) {
        if (blocks[other].first > block.last || blocks[other].last < block.first) continue;
        taken.emplace_back(layout.offsets[other], layout.offsets[other] + blocks[other].bytes);
      }
      placed[at].push_back(index);
    }
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + block.bytes <= begin) break;
      offset =
          std::max(offset, round_up(static_cast<int64_t>(end), static_cast<int64_t>(alignment)));
    }
    layout.offsets[index] = offset;
    layout.bytes =
        std::max<size_t>(layout.bytes, checked_add(offset, static_cast<int64_t>(block.bytes)));
  }
  return layout;
}

}  // namespace forerun
