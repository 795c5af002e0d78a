// What the layers that list boxes in a table of fixed size have in common.
#pragma once

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"

namespace forerun::import::openvino {

// Rows of (batch, class, box), the score of each, and whether it is in use. Those in use come
// first.
struct Survivors {
  Value rows;
  Value scores;
  Value valid;
};

// As `op::NonMaxSuppression`.
inline Survivors suppress(Value boxes, Value scores, float overlap, float least_score,
                          int64_t most_candidates, int64_t most_kept) {
  Builder& builder = boxes.builder();
  const Values found =
      builder.add(op::NonMaxSuppression{most_candidates},
                  {boxes, scores, builder.scalar(DType::float32, overlap),
                   builder.scalar(DType::float32, least_score), builder.integers({most_kept})});
  return {found[0], apply(op::GatherNd{}, {scores, found[0]}),
          less(count_up(extent_of(found[0], 0)), found[1])};
}

// The first `count` rows of a table, then a row that starts with -1, and then zeros.
inline Value end_list(Value table, Value count) {
  const Value row = unsqueeze(count_up(extent_of(table, 0)), {1});
  const Value is_marker = equal(row, count) & equal(count_up(extent_of(table, 1)), 0);
  return select(less(row, count), table, select(is_marker, -1, 0));
}

// These layers get nodes of their own for each image.
inline void check_images(int64_t images) {
  constexpr int64_t most_images = 4096;
  if (images < 1 || images > most_images) {
    fail(Error::Kind::limit, "a batch of {} images; 1 to {} are supported", images, most_images);
  }
}

}  // namespace forerun::import::openvino
