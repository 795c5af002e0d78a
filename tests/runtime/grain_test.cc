#include "backends/cpu/grain.h"

#include <gtest/gtest.h>

namespace forerun::cpu {
namespace {

// How many of 960 runs take each choice, if the choices take these times.
std::array<int, 3> count_turns(Grain& grain, const std::array<double, 3>& ms) {
  std::array<int, 3> counts{};
  for (int run = 0; run < 960; ++run) {
    const Grain::Turn turn = grain.take_turn();
    if (turn.is_trial) grain.report(turn, ms[turn.choice]);
    ++counts[turn.choice];
  }
  return counts;
}

TEST(Grain, FollowsTheFastestChoice) {
  Grain grain;
  grain.start(1e7, 2);
  EXPECT_GT(count_turns(grain, {1, 2, 3})[0], 930);
  EXPECT_GT(count_turns(grain, {5, 4, 6})[1], 930);
  EXPECT_GT(count_turns(grain, {1, 1, 1})[2], 930);
}

TEST(Grain, OfALongProgramStaysFine) {
  Grain grain;
  grain.start(1e9, 2);
  EXPECT_EQ(count_turns(grain, {3, 2, 1})[0], 960);
}

}  // namespace
}  // namespace forerun::cpu
