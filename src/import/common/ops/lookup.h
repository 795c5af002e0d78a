// Operators that turn indices into positions and back, as several formats have them.
#pragma once

#include <cstdint>

#include "core/function.h"
#include "graph/builder.h"

namespace forerun::import {

// 0, 1, ... up to a count of one element, in the count's type.
Value count_up(Value count);

// A new axis of extent `depth` that holds `on` at each index and `off` elsewhere. An index outside
// [0, depth) gives `off` throughout.
Value one_hot(Value indices, Value depth, Value on, Value off, int64_t axis);

// Reverses the first lengths[b] steps of each sequence b.
Value reverse_sequences(Value x, Value lengths, int64_t step_axis, int64_t batch_axis);

// Combines the slices of x that share an id into one of `count` rows, each of which starts as
// `initial`. The ids have the leading shape of x, and a negative one is dropped.
Value reduce_segments(Function::Kind combine, Value x, Value ids, Value count, double initial);

// The distinct elements of x, sorted or in the order of their appearance. Then, as int64: where
// each first occurs in the flattened x, which of them each element is, and how often each occurs.
Values unique(Value x, bool sorted);
// The same for the slices along an axis, which compare as words do. Needs the rank of x.
Values unique(Value x, bool sorted, int64_t axis);

// How many of the sorted `bounds` [..., n] are at most each element of x [..., m], or with
// `strictly` below it. The result is int32.
Value count_bounds(Value x, Value bounds, bool strictly);

}  // namespace forerun::import
