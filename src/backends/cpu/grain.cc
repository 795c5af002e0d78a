#include "backends/cpu/grain.h"

#include <algorithm>
#include <cmath>

namespace forerun::cpu {
namespace {

// About 1.5 ms. The tensors of a longer program are divided among the cores anyway, and small steps
// that follow suit leave them where they are.
constexpr double longest_tried = 2.5e7;

// A choice is tried for a few runs and about half a millisecond, in which a sleeping thread can
// wake.
constexpr double trial_cost = 8e6;
// Trials come round again after this many times their own length.
constexpr uint32_t rarity = 40;
// A coarser grain keeps fewer cores busy, so it is taken even if it is this much slower.
constexpr double margin = 1.02;

constexpr auto relaxed = std::memory_order_relaxed;

}  // namespace

void Grain::start(double cost, int threads) {
  chosen_ = cost < longest_tried ? choices.size() - 1 : 0;
  if (threads > 1 && cost >= 2 * choices[0] && cost < longest_tried) {
    tries_each_ = 4 + static_cast<uint32_t>(trial_cost / cost);
  }
}

Grain::Turn Grain::take_turn() {
  if (tries_each_ == 0) return {chosen_.load(relaxed)};
  const uint32_t trials = tries_each_ * choices.size();
  const uint32_t run = runs_.fetch_add(1, relaxed) % (rarity * trials);
  if (run < trials) {
    const size_t choice = run / tries_each_;
    if (run % tries_each_ == 0) best_ms_[choice].store(INFINITY, relaxed);
    return {choice, true};
  }
  if (run == trials) {
    size_t best = 0;
    for (size_t choice = 1; choice < choices.size(); ++choice) {
      if (best_ms_[choice].load(relaxed) < margin * best_ms_[best].load(relaxed)) best = choice;
    }
    chosen_.store(best, relaxed);
  }
  return {chosen_.load(relaxed)};
}

void Grain::report(Turn turn, double ms) {
  std::atomic<double>& best = best_ms_[turn.choice];
  best.store(std::min(ms, best.load(relaxed)), relaxed);
}

}  // namespace forerun::cpu
