// Rounds the rows of a product to bfloat16, one stretch of its depth after another.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/gemm/panel.h"

namespace forerun::kernels {

// A stretch joins segments that follow on in B, and is filled up with zeros to whole folds of
// pairs.
class HalfStretches {
 public:
  // The segments are in the order of B.
  HalfStretches(std::span<const Segment> segments, int64_t depth);

  struct Stretch {
    Segment segment;  // In pairs, of the rounded rows.
    int64_t pairs;
  };

  // How far apart the rounded rows lie.
  int64_t most_pairs() const { return most_pairs_; }
  bool is_done() const { return segments_.empty(); }
  Stretch narrow_next(const PanelProduct& whole, int64_t rows, float* to);

 private:
  std::span<const Segment> segments_;  // Those that are not finished.
  int64_t depth_, most_pairs_;
  int64_t taken_ = 0;  // Of the first of them.
};

}  // namespace forerun::kernels
