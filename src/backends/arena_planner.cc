#include "backends/arena_planner.h"

#include <algorithm>
#include <numeric>

#include "core/sizes.h"

namespace forerun {

namespace {

// Places the largest block first. `choose` is given a block and those placed that it lives beside,
// and gives its offset.
template <class Choose>
ArenaLayout place(std::span<const Lifetime> blocks, const Choose& choose) {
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
    const int64_t offset = choose(bytes, taken);
    layout.offsets[index] = offset;
    layout.bytes = std::max<size_t>(layout.bytes, checked_add(offset, bytes));
  }
  return layout;
}

}  // namespace

ArenaLayout plan_arena(std::span<const Lifetime> blocks, size_t alignment) {
  return place(blocks, [&](int64_t bytes, const auto& taken) {
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + bytes <= begin) break;
      offset = std::max(offset, round_up(end, static_cast<int64_t>(alignment)));
    }
    return offset;
  });
}

ArenaLayout plan_centred_arena(std::span<const Lifetime> blocks, size_t alignment) {
  const auto unit = static_cast<int64_t>(alignment);
  std::vector<int64_t> borders = {0};  // Of the slots, each of which holds one block at a time.
  return place(blocks, [&](int64_t bytes, const auto& taken) {
    size_t slot = 0;
    for (const auto& neighbour : taken) {
      if (neighbour.first >= borders[slot] && neighbour.first < borders[slot + 1]) ++slot;
      if (slot + 1 == borders.size()) break;
    }
    if (slot + 1 == borders.size())
      borders.push_back(checked_add(borders.back(), round_up(bytes, unit)));
    return (borders[slot] + borders[slot + 1] - bytes) / 2 / unit * unit;
  });
}

}  // namespace forerun
