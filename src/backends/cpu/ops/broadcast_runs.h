// Walks a result that two operands broadcast to, in runs along which each operand either stays the
// same or advances one by one.
#pragma once

#include <algorithm>
#include <array>

#include "core/sizes.h"
#include "core/threads/workers.h"

namespace forerun::cpu {

class BroadcastRuns {
 public:
  BroadcastRuns(const Shape& result, const Shape& a, const Shape& b)
      : rows_(result),
        count_(result.count()),
        strides_{broadcast_strides(a, row_major_strides(a), result),
                 broadcast_strides(b, row_major_strides(b), result)} {
    for (int axis = rows_.rank() - 1; axis >= 0; --axis) {
      const std::array varies{strides_[0][axis] != 0, strides_[1][axis] != 0};
      if (length_ == 1) varies_ = varies;
      if (rows_[axis] != 1 && varies != varies_) break;
      length_ *= rows_[axis];
      rows_.erase(axis);
    }
  }

  bool varies(int operand) const { return varies_[operand]; }

  // Calls body(element of the result, count, element of a, element of b) for each run.
  template <class Body>
  void for_each(Workers workers, const Body& body) const {
    workers.for_ranges(count_, 1, [&](int64_t at, int64_t end, int /*part*/) {
      if (rows_.rank() == 0) return body(at, end - at, varies_[0] ? at : 0, varies_[1] ? at : 0);
      std::array<int64_t, Shape::max_rank> index{};
      int64_t row = at / length_, skipped = at % length_;
      for (int axis = rows_.rank() - 1; row > 0; row /= rows_[axis--]) {
        index[axis] = row % rows_[axis];
      }
      for (; at < end; skipped = 0) {
        int64_t a = varies_[0] ? skipped : 0, b = varies_[1] ? skipped : 0;
        for (int axis = 0; axis < rows_.rank(); ++axis) {
          a += index[axis] * strides_[0][axis];
          b += index[axis] * strides_[1][axis];
        }
        const int64_t count = std::min(end - at, length_ - skipped);
        body(at, count, a, b);
        at += count;
        for (int axis = rows_.rank() - 1; axis >= 0 && ++index[axis] == rows_[axis]; --axis) {
          index[axis] = 0;
        }
      }
    });
  }

 private:
  Shape rows_;  // The axes outside a run.
  int64_t count_;
  std::array<Strides, 2> strides_;
  int64_t length_ = 1;
  std::array<bool, 2> varies_{};
};

}  // namespace forerun::cpu
