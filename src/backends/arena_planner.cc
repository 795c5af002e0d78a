#include "backends/arena_planner.h"

#include <algorithm>
#include <numeric>

#include "core/sizes.h"

namespace forerun {

// Places the largest block first, and each in the first gap between those that it lives beside.
ArenaLayout plan_arena(std::span<const Lifetime> blocks, size_t alignment) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].bytes > blocks[b].bytes; });

  // Placed blocks are listed under each stretch of steps that they touch, which keeps the search
  // for neighbours short in a long graph. After a block's first stretch, only those that start in a
  // stretch are new to it.
  constexpr int stretch = 64;
  std::vector<std::vector<size_t>> placed, starting;
  ArenaLayout layout{std::vector<size_t>(blocks.size())};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    const Lifetime& block = blocks[index];
    if (block.bytes == 0) continue;
    placed.resize(std::max<size_t>(placed.size(), block.last / stretch + 1));
    starting.resize(placed.size());
    taken.clear();
    for (int at = block.first / stretch; at <= block.last / stretch; ++at) {
      for (const size_t other : at == block.first / stretch ? placed[at] : starting[at]) {
        if (blocks[other].first > block.last || blocks[other].last < block.first) continue;
        taken.emplace_back(layout.offsets[other], layout.offsets[other] + blocks[other].bytes);
      }
      placed[at].push_back(index);
    }
    starting[block.first / stretch].push_back(index);
    std::sort(taken.begin(), taken.end());
    const auto bytes = static_cast<int64_t>(block.bytes);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + bytes <= begin) break;
      offset = std::max(offset, round_up(end, static_cast<int64_t>(alignment)));
    }
    layout.offsets[index] = offset;
    layout.bytes = std::max<size_t>(layout.bytes, checked_add(offset, bytes));
  }
  return layout;
}

}  // namespace forerun
