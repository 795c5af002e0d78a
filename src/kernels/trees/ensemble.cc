// No branch here depends on a test, as a processor would mispredict half of them.
//
// A small tree is swept: each of its tests is tried on a tile of rows in vectors, and moves the
// rows that stand at it. A large tree is walked by eight rows at once, so that their loads overlap.
// A lone row walks eight trees at once in the same way.
#include "kernels/trees/ensemble.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/sizes.h"

#define HWY_TARGET_INCLUDE "kernels/trees/ensemble.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using Node = Forest::Node;
using Tree = Forest::Tree;

constexpr int64_t tile = tree_tile_rows;
constexpr int abreast = 8;
using Places = std::array<uint32_t, abreast>;

// keys[column * key_stride + row]
template <class T>
void make_keys(const Forest& forest, const T* x, int64_t rows, int64_t features, int32_t* keys,
               int64_t key_stride) {
  for (const Forest::Column& column : forest.columns) {
    for (int64_t row = 0; row < rows; ++row) {
      const T value = x[row * features + column.feature];
      int64_t key = order_of(value);
      if (column.is_category) {
        key = key == column.category ? 1 : 0;
      } else if constexpr (std::is_same_v<T, double>) {
        key = std::ranges::lower_bound(column.bounds, key) - column.bounds.begin();
      }
      keys[row] = std::isnan(value) ? column.key_of_nan : static_cast<int32_t>(key);
    }
    keys += key_stride;
  }
}

// Takes each place down to a leaf. With `Tiled` they are neighbouring rows of a tile, and otherwise
// all one row. Scalar loads do this faster than vectors can gather the same words.
template <bool Tiled>
HWY_INLINE Places walk(const Node* nodes, const int32_t* keys, Places places, int32_t depth) {
  // Few rows reach the deepest leaf of a deep tree, so now and then it pays to look.
  for (int32_t steps = std::min(depth, 8); steps > 0; steps = std::min(depth, 3)) {
    for (depth -= steps; steps > 0; --steps) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < abreast; ++lane) {
        const Node& node = nodes[places[lane]];
        const int32_t key = Tiled ? keys[node.column * tile + lane] : keys[node.column];
        places[lane] = node.next + (key > node.threshold ? 1 : 0);
      }
    }
    if (depth == 0) break;
    int32_t others = 0;
#pragma GCC unroll 8
    for (const uint32_t place : places) others |= nodes[place].threshold ^ Forest::leaf_threshold;
    if (others == 0) break;
  }
  return places;
}

// The leaf of each row of a tile.
void sweep(const Forest& forest, const Tree& tree, const int32_t* keys, int64_t rows,
           int32_t* leaves) {
  constexpr hn::ScalableTag<int32_t> integers;
  constexpr int64_t vectors = std::min<int64_t>(abreast, tile / lanes);
  const Node* const nodes = forest.nodes.data();
  const std::span tests(forest.tests.data() + tree.first_test, tree.test_count);
  for (int64_t first = 0; first < rows; first += vectors * lanes) {
    hn::Vec<decltype(integers)> places[vectors];
#pragma GCC unroll 8
    for (auto& place : places) place = hn::Set(integers, tree.root);
    for (const int32_t index : tests) {
      const Node& node = nodes[index];
      const int32_t* const column = keys + node.column * tile + first;
      const auto here = hn::Set(integers, index), threshold = hn::Set(integers, node.threshold);
      const auto next = hn::Set(integers, node.next);
#pragma GCC unroll 8
      for (int64_t part = 0; part < vectors; ++part) {
        const auto above = hn::Load(integers, column + part * lanes) > threshold;
        const auto moved = next - hn::VecFromMask(integers, above);
        places[part] = hn::IfThenElse(places[part] == here, moved, places[part]);
      }
    }
#pragma GCC unroll 8
    for (int64_t part = 0; part < vectors; ++part) {
      hn::Store(places[part], integers, leaves + first + part * lanes);
    }
  }
}

void find_leaves(const Forest& forest, const Tree& tree, const int32_t* keys, int64_t rows,
                 int32_t* leaves) {
  // A test on a vector takes about as long as one row's step.
  const int64_t swept_vectors = round_up(rows, std::min(tile, abreast * lanes)) / lanes;
  if (tree.test_count > 0 && tree.test_count * swept_vectors < 2 * rows * tree.depth) {
    return sweep(forest, tree, keys, rows, leaves);
  }
  Places roots;
  roots.fill(tree.root);
  for (int64_t first = 0; first < rows; first += abreast) {
    const Places found = walk<true>(forest.nodes.data(), keys + first, roots, tree.depth);
#pragma GCC unroll 8
    for (size_t lane = 0; lane < abreast; ++lane)
      leaves[first + lane] = static_cast<int32_t>(found[lane]);
  }
}

template <class T>
HWY_INLINE void add_weights(Reduction combine, const T* weights, int64_t width, T* y) {
  constexpr hn::ScalableTag<T> tag;
  constexpr int64_t step = hn::MaxLanes(tag);
  int64_t target = 0;
  if (combine == Reduction::sum) {
    for (; target + step <= width; target += step) {
      hn::StoreU(hn::LoadU(tag, y + target) + hn::LoadU(tag, weights + target), tag, y + target);
    }
    for (; target < width; ++target) y[target] += weights[target];
  }
  for (; target < width; ++target) y[target] = combined(combine, y[target], weights[target]);
}

template <class T>
void add_leaves(const Forest& forest, const Tree& tree, const int32_t* leaves, int64_t rows, T* y) {
  const Node* const nodes = forest.nodes.data();
  const T* const weights = static_cast<const T*>(forest.weights.data());
  const int64_t targets = forest.targets;
  y += tree.first_target;
  if (tree.width == 1 && forest.combine == Reduction::sum) {
    for (int64_t row = 0; row < rows; ++row)
      y[row * targets] += weights[nodes[leaves[row]].first_weight];
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    add_weights(forest.combine, weights + nodes[leaves[row]].first_weight, tree.width,
                y + row * targets);
  }
}

template <class T>
void score_row(const Forest& forest, const int32_t* keys, T* y) {
  const Node* const nodes = forest.nodes.data();
  const T* const weights = static_cast<const T*>(forest.weights.data());
  const int64_t count = std::ssize(forest.trees);
  for (int64_t first = 0; first < count; first += abreast) {
    const Tree* const trees = forest.trees.data() + first;
    const int64_t last = std::min<int64_t>(abreast, count - first) - 1;
    Places roots;
    int32_t depth = 0;
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < abreast; ++lane) {
      roots[lane] = trees[std::min(lane, last)].root;
      depth = std::max(depth, trees[std::min(lane, last)].depth);
    }
    const Places leaves = walk<false>(nodes, keys, roots, depth);
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < abreast; ++lane) {
      if (lane > last) break;
      const T* const own = weights + nodes[leaves[lane]].first_weight;
      if (HWY_LIKELY(trees[lane].width == 1 && forest.combine == Reduction::sum)) {
        y[trees[lane].first_target] += *own;
      } else {
        add_weights(forest.combine, own, trees[lane].width, y + trees[lane].first_target);
      }
    }
  }
}

// The keys of a block of tiles stay in the cache while each tree, read once, takes all of them.
template <class T>
void score_block(const Forest& forest, const T* x, int64_t rows, int64_t features, T* y,
                 int32_t* keys) {
  std::fill_n(y, rows * forest.targets, static_cast<T>(forest.neutral()));
  const int64_t columns = std::ssize(forest.columns);
  for (; rows % tile > 0 && rows % tile < abreast; --rows) {
    make_keys(forest, x + (rows - 1) * features, 1, features, keys, 1);
    score_row(forest, keys, y + (rows - 1) * forest.targets);
  }
  if (rows == 0) return;
  // The rows that fill up the last tile go through the trees too.
  if (rows % tile > 0) std::fill_n(keys + rows / tile * tile * columns, tile * columns, 0);
  for (int64_t first = 0; first < rows; first += tile) {
    make_keys(forest, x + first * features, std::min(tile, rows - first), features,
              keys + first * columns, tile);
  }
  HWY_ALIGN int32_t leaves[tile];
  for (const Tree& tree : forest.trees) {
    for (int64_t first = 0; first < rows; first += tile) {
      const int64_t count = std::min(tile, rows - first);
      find_leaves(forest, tree, keys + first * columns, count, leaves);
      add_leaves(forest, tree, leaves, count, y + first * forest.targets);
    }
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

int64_t key_bytes_per_row(const Forest& forest) {
  return std::max<int64_t>(std::ssize(forest.columns), 1) * int64_t{sizeof(int32_t)};
}

int64_t block_rows(const Forest& forest) {
  constexpr int64_t block_bytes = 128 << 10;
  const int64_t row_bytes = key_bytes_per_row(forest) + forest.targets * int64_t{sizeof(float)};
  return round_up(block_bytes / row_bytes + 1, tree_tile_rows);
}

}  // namespace

size_t tree_scratch_bytes(const Forest& forest, int64_t rows) {
  const int64_t held = rows == 1 ? 1 : std::min(block_rows(forest), round_up(rows, tree_tile_rows));
  return held * key_bytes_per_row(forest);
}

void score_rows(const Forest& forest, const void* x, int64_t rows, int64_t features, void* y,
                void* scratch) {
  const auto run = [&]<class T>(
                       void (*kernel)(const Forest&, const T*, int64_t, int64_t, T*, int32_t*)) {
    const int64_t block = block_rows(forest);
    for (int64_t first = 0; first < rows; first += block) {
      kernel(forest, static_cast<const T*>(x) + first * features, std::min(block, rows - first),
             features, static_cast<T*>(y) + first * forest.targets, static_cast<int32_t*>(scratch));
    }
  };
  if (forest.weights.dtype() == DType::float64) return run(FORERUN_DISPATCH(score_block<double>));
  run(FORERUN_DISPATCH(score_block<float>));
}

}  // namespace forerun::kernels
#endif
