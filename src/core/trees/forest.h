// An ensemble of decision trees, packed so that every test is one comparison of integers.
//
// A row is first turned into keys, one for each column. A column is a feature, read in one way:
// with a NaN above or below all numbers, or as whether it equals one category. A node then sends a
// row to `next + (keys[column] > threshold)`.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/function.h"
#include "forerun/tensor.h"

namespace forerun {

// A node as a file has it. Within a tree, several may lead to one.
struct TreeNode {
  enum Test : uint8_t { less_equal, less, greater_equal, greater, equal, not_equal, leaf };
  Test test = leaf;
  bool holds_for_nan = false;
  int64_t feature = 0;
  double threshold = 0;
  int64_t if_true = 0;
  int64_t if_false = 0;
};

struct LeafWeight {
  int64_t node = 0;
  int64_t target = 0;
  double weight = 0;
};

struct TreeList {
  std::vector<TreeNode> nodes;
  std::vector<int64_t> roots;
  std::vector<LeafWeight> weights;
};

// An integer that has the order of a number that is not NaN. Both zeros give 0.
template <class T>
constexpr auto order_of(T number) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto bits = std::bit_cast<Bits>(number);
  return bits < 0 ? std::numeric_limits<Bits>::min() - bits : bits;
}

template <class T>
constexpr T combined(Reduction combine, T a, T b) {
  return combine == Reduction::sum ? a + b : (a < b) == (combine == Reduction::min) ? a : b;
}

struct Forest {
  // `dtype` is float32 or float64, and `combine` is sum, min or max. Throws on a broken tree.
  Forest(const TreeList& list, int64_t targets, DType dtype, Reduction combine);

  // The key of a float32 is its order. That of a float64 is how many of `bounds` are below its
  // order.
  struct Column {
    int32_t feature = 0;
    int32_t key_of_nan = 0;
    bool is_category = false;  // Then the key is whether the order is `category`.
    int64_t category = 0;
    std::vector<int64_t> bounds;
  };

  // A leaf leads to itself, as no key is above its threshold.
  static constexpr int32_t leaf_threshold = INT32_MAX;
  struct alignas(16) Node {
    int32_t column = 0;
    int32_t threshold = leaf_threshold;
    int32_t next = 0;
    int32_t first_weight = 0;  // Of a leaf.
  };

  struct Tree {
    int32_t root = 0;
    int32_t depth = 0;
    // Each leaf has `width` weights, for the targets from `first_target` on.
    int32_t first_target = 0;
    int32_t width = 0;
    // Its part of `tests`, which is empty in a large tree.
    int32_t first_test = 0;
    int32_t test_count = 0;
  };

  // What a target's result starts from, and stays at if no leaf has a weight for it.
  double neutral() const;

  int64_t targets;
  Reduction combine;
  int64_t least_features = 0;
  std::vector<Column> columns;
  std::vector<Tree> trees;
  std::vector<Node> nodes;     // A node comes before those that it leads to.
  std::vector<int32_t> tests;  // The nodes that are no leaves, in their order.
  Tensor weights;
};

}  // namespace forerun
