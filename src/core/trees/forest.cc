#include "core/trees/forest.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.h"
#include "core/sizes.h"

namespace forerun {
namespace {

// No kernel tries every test of a larger tree.
constexpr int32_t most_listed_tests = 512;

int32_t narrow(int64_t number, std::string_view what) {
  if (number < 0) invalid("{} is {}", what, number);
  if (number >= INT32_MAX) fail(Error::Kind::limit, "{} is {}, which is too large", what, number);
  return static_cast<int32_t>(number);
}

// A node's test as `order > bound`, or as `order == bound` for a category.
struct Comparison {
  Comparison(const TreeNode& node, DType dtype)
      : is_category(node.test == TreeNode::equal || node.test == TreeNode::not_equal),
        is_negated(node.test == TreeNode::less_equal || node.test == TreeNode::less ||
                   node.test == TreeNode::not_equal),
        holds_for_nan((node.holds_for_nan || node.test == TreeNode::not_equal) != is_negated) {
    const bool is_wide = dtype == DType::float64;
    const int64_t lowest = is_wide ? INT64_MIN : INT32_MIN;
    const double rounded = is_wide ? node.threshold : static_cast<float>(node.threshold);
    bound = is_wide ? order_of(rounded) : order_of(static_cast<float>(rounded));
    if (is_category) {
      if (rounded != node.threshold) bound = lowest;
    } else if (std::isnan(rounded)) {
      bound = is_negated ? lowest : -(lowest + 2);
    } else if (const bool equal_is_above =
                   node.test == TreeNode::less || node.test == TreeNode::greater_equal;
               rounded > node.threshold || (equal_is_above && rounded == node.threshold)) {
      --bound;
    }
  }

  bool is_category;
  bool is_negated;  // Whether the node's test holds where this does not.
  bool holds_for_nan;
  int64_t bound = 0;
};

class Packer {
 public:
  Packer(const TreeList& list, DType dtype, Forest& forest)
      : list_(list), dtype_(dtype), forest_(forest), places_(list.nodes.size()) {}

  void pack() {
    for (const int64_t root : list_.roots) lay_out(root);
    if (dtype_ == DType::float64) rank_bounds();
    place_weights();
    forest_.nodes.reserve(sources_.size());
    for (const int32_t source : sources_) {
      const Place& place = places_[source];
      const auto own = static_cast<int32_t>(forest_.nodes.size());
      forest_.nodes.push_back(is_leaf(source)
                                  ? Forest::Node{.next = own, .first_weight = place.first}
                                  : Forest::Node{place.column, threshold_of(source), place.first});
    }
  }

 private:
  // What becomes of a node of the list.
  struct Place {
    int32_t tree = -1;
    int32_t height = -1;  // The most tests from here to a leaf, once all below it are known.
    int32_t column = 0;
    int32_t first = 0;  // Of its two children among the packed nodes, or of a leaf's weights.
  };

  bool is_leaf(int64_t node) const { return list_.nodes[node].test == TreeNode::leaf; }

  Place& place_of(int64_t node) {
    if (node < 0 || node >= std::ssize(places_)) invalid("the trees have no node {}", node);
    return places_[node];
  }

  // The tests of a tree, each after all those below it.
  Ints tests_from_below(int64_t root, int32_t tree) {
    Ints order;
    for (std::vector<std::pair<int64_t, bool>> pending{{root, false}}; !pending.empty();) {
      const auto [index, is_return] = pending.back();
      pending.pop_back();
      Place& place = place_of(index);
      const TreeNode& node = list_.nodes[index];
      if (is_return) {
        place.height = 1 + std::max(places_[node.if_true].height, places_[node.if_false].height);
        order.push_back(index);
      } else if (place.tree >= 0) {
        if (place.tree != tree) unsupported("trees {} and {} share a node", place.tree, tree);
        if (place.height < 0) invalid("tree {} leads in a circle", tree);
      } else if (place.tree = tree; is_leaf(index)) {
        place.height = 0;
      } else {
        pending.insert(pending.end(),
                       {{index, true}, {node.if_true, false}, {node.if_false, false}});
      }
    }
    return order;
  }

  void lay_out(int64_t root) {
    const Ints order =
        tests_from_below(root, narrow(std::ssize(forest_.trees), "the number of trees"));
    Forest::Tree tree{.root = static_cast<int32_t>(sources_.size()), .depth = places_[root].height};
    narrow(tree.root + 1 + 2 * std::ssize(order), "the number of nodes");
    sources_.push_back(static_cast<int32_t>(root));
    for (auto index = order.rbegin(); index != order.rend(); ++index) {
      const TreeNode& node = list_.nodes[*index];
      const Comparison comparison(node, dtype_);
      places_[*index].column = column_for(node, comparison);
      places_[*index].first = static_cast<int32_t>(sources_.size());
      sources_.push_back(
          static_cast<int32_t>(comparison.is_negated ? node.if_true : node.if_false));
      sources_.push_back(
          static_cast<int32_t>(comparison.is_negated ? node.if_false : node.if_true));
    }
    tree.first_test = static_cast<int32_t>(forest_.tests.size());
    for (int32_t slot = tree.root;
         std::ssize(order) <= most_listed_tests && slot < std::ssize(sources_); ++slot) {
      if (!is_leaf(sources_[slot])) forest_.tests.push_back(slot);
    }
    tree.test_count = static_cast<int32_t>(forest_.tests.size()) - tree.first_test;
    forest_.trees.push_back(tree);
  }

  int32_t column_for(const TreeNode& node, const Comparison& comparison) {
    const Forest::Column column{narrow(node.feature, "the index of a feature"),
                                comparison.holds_for_nan ? INT32_MAX : INT32_MIN,
                                comparison.is_category,
                                comparison.is_category ? comparison.bound : 0};
    const auto [entry, is_new] = columns_.try_emplace(
        {column.feature, column.key_of_nan, column.is_category, column.category}, columns_.size());
    if (is_new) forest_.columns.push_back(column);
    if (dtype_ == DType::float64 && !column.is_category) {
      forest_.columns[entry->second].bounds.push_back(comparison.bound);
    }
    forest_.least_features = std::max(forest_.least_features, node.feature + 1);
    return entry->second;
  }

  void rank_bounds() {
    for (Forest::Column& column : forest_.columns) {
      std::ranges::sort(column.bounds);
      column.bounds = {column.bounds.begin(), std::ranges::unique(column.bounds).begin()};
    }
  }

  int32_t threshold_of(int32_t source) const {
    const Comparison comparison(list_.nodes[source], dtype_);
    if (comparison.is_category) return 0;
    if (dtype_ != DType::float64) return static_cast<int32_t>(comparison.bound);
    const Ints& bounds = forest_.columns[places_[source].column].bounds;
    return static_cast<int32_t>(std::ranges::lower_bound(bounds, comparison.bound) -
                                bounds.begin());
  }

  // The tree whose leaf has the weight, or null if no row can get there.
  Forest::Tree* tree_with(const LeafWeight& weight) {
    if (weight.target < 0 || weight.target >= forest_.targets) {
      invalid("a leaf has a weight for target {} of {}", weight.target, forest_.targets);
    }
    const int32_t tree = place_of(weight.node).tree;
    return tree >= 0 && is_leaf(weight.node) ? &forest_.trees[tree] : nullptr;
  }

  void place_weights() {
    for (const LeafWeight& weight : list_.weights) {
      Forest::Tree* tree = tree_with(weight);
      if (tree == nullptr) continue;
      const auto target = static_cast<int32_t>(weight.target);
      const int32_t end = std::max(tree->first_target + tree->width, target + 1);
      tree->first_target = tree->width == 0 ? target : std::min(tree->first_target, target);
      tree->width = end - tree->first_target;
    }
    int64_t count = 0;
    for (Place& place : places_) {
      if (place.height != 0) continue;
      place.first = static_cast<int32_t>(count);
      count = narrow(count + forest_.trees[place.tree].width, "the number of weights");
    }
    forest_.weights = Tensor(dtype_, {count});
    dtype_ == DType::float64 ? fill_weights<double>() : fill_weights<float>();
  }

  template <class T>
  void fill_weights() {
    const std::span all = forest_.weights.values<T>();
    std::ranges::fill(all, static_cast<T>(forest_.neutral()));
    for (const LeafWeight& weight : list_.weights) {
      const Forest::Tree* tree = tree_with(weight);
      if (tree == nullptr) continue;
      T& held = all[places_[weight.node].first + weight.target - tree->first_target];
      held = combined(forest_.combine, held, static_cast<T>(weight.weight));
    }
  }

  const TreeList& list_;
  DType dtype_;
  Forest& forest_;
  std::vector<Place> places_;     // By node of the list.
  std::vector<int32_t> sources_;  // The node of the list for each packed one.
  std::map<std::tuple<int32_t, int32_t, bool, int64_t>, int32_t> columns_;
};

}  // namespace

Forest::Forest(const TreeList& list, int64_t targets, DType dtype, Reduction combine)
    : targets(narrow(targets, "the number of targets")), combine(combine) {
  narrow(std::ssize(list.nodes), "the number of nodes");
  Packer(list, dtype, *this).pack();
}

double Forest::neutral() const {
  return combine == Reduction::min ? INFINITY : combine == Reduction::max ? -INFINITY : 0;
}

}  // namespace forerun
