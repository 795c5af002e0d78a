// Ensembles of decision trees, in the form of opsets 1 to 3 and in that of opset 5.
#include "graph/ops/trees.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/ml/scores.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

constexpr size_t any_size = SIZE_MAX;

void expect_size(std::string_view name, size_t size, size_t expected) {
  if (expected != any_size && size != expected) {
    invalid("{} has {} entries, expected {}", name, size, expected);
  }
}

// A list where it lies, as those of a forest may have millions of entries.
template <class T = int64_t>
std::span<const T> list_of(const Call& node, const std::string& name, size_t size = any_size) {
  const Attributes::Content* content = node.find(name);
  const auto* list = std::get_if<std::vector<T>>(content);
  if (content != nullptr && list == nullptr) invalid("{} holds the wrong kind of value", name);
  expect_size(name, list != nullptr ? list->size() : 0, size);
  return list != nullptr ? *list : std::span<const T>();
}

// A list of floats, which may be a tensor under its own name or with "_as_tensor" after it.
std::vector<double> numbers_of(const Call& node, const std::string& name, size_t size = any_size) {
  const std::string spelled = node.has(name + "_as_tensor") ? name + "_as_tensor" : name;
  std::vector<double> numbers;
  if (node.object<TensorDef>(spelled) == nullptr) {
    numbers = node.numbers(name);
  } else {
    const Tensor wide = cast(node.tensor(spelled), DType::float64).tensor();
    numbers.assign(wide.values<double>().begin(), wide.values<double>().end());
  }
  expect_size(spelled, numbers.size(), size);
  return numbers;
}

// The nodes with what both forms say of them in the same way.
std::vector<TreeNode> read_tests(const Call& node, const std::string& thresholds_name) {
  const std::span features = list_of(node, "nodes_featureids");
  const std::vector<double> thresholds = numbers_of(node, thresholds_name, features.size());
  const std::span if_true = list_of(node, "nodes_truenodeids", features.size());
  const std::span if_false = list_of(node, "nodes_falsenodeids", features.size());
  const std::span missing = list_of(node, "nodes_missing_value_tracks_true");
  std::vector<TreeNode> nodes(features.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    nodes[index] = {TreeNode::leaf,  index < missing.size() && missing[index] != 0,
                    features[index], thresholds[index],
                    if_true[index],  if_false[index]};
  }
  return nodes;
}

// Finds a node by its tree and its number in that tree.
class NodeIndex {
 public:
  NodeIndex(std::span<const int64_t> trees, std::span<const int64_t> ids)
      : trees_(trees), ids_(ids) {}

  void note_root(int64_t index) { roots_.emplace(trees_[index], index); }

  int64_t find(int64_t tree, int64_t id) {
    // Exporters number the nodes of a tree in their order.
    if (const auto root = roots_.find(tree); root != roots_.end()) {
      const uint64_t guess = static_cast<uint64_t>(id) + root->second;
      if (guess < ids_.size() && trees_[guess] == tree && ids_[guess] == id)
        return static_cast<int64_t>(guess);
    }
    const auto key = [&](int64_t index) { return std::pair(trees_[index], ids_[index]); };
    if (sorted_.empty()) {
      sorted_.resize(ids_.size());
      std::iota(sorted_.begin(), sorted_.end(), 0);
      std::ranges::stable_sort(sorted_, {}, key);
    }
    const auto found = std::ranges::lower_bound(sorted_, std::pair(tree, id), {}, key);
    if (found == sorted_.end() || key(*found) != std::pair(tree, id))
      invalid("tree {} has no node {}", tree, id);
    return *found;
  }

 private:
  std::span<const int64_t> trees_, ids_;
  std::map<int64_t, int64_t> roots_;
  Ints sorted_;
};

TreeNode::Test test_named(std::string_view mode) {
  constexpr std::string_view names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
  const auto* found = std::ranges::find(names, mode);
  if (found == std::end(names)) unsupported("the test {} is not supported", mode);
  return static_cast<TreeNode::Test>(found - names);
}

// Up to opset 3. The attributes that list the leaves' weights start with `prefix`.
TreeList read_numbered_trees(const Call& node, const std::string& prefix) {
  TreeList list{read_tests(node, "nodes_values")};
  const size_t count = list.nodes.size();
  const std::span modes = list_of<std::string>(node, "nodes_modes", count);
  const std::span trees = list_of(node, "nodes_treeids", count);
  NodeIndex places(trees, list_of(node, "nodes_nodeids", count));
  for (int64_t index = 0; TreeNode & each : list.nodes) {
    if (index == 0 || trees[index] != trees[index - 1])
      places.note_root(list.roots.emplace_back(index));
    each.test = test_named(modes[index]);
    if (each.test != TreeNode::leaf) {
      each.if_true = places.find(trees[index], each.if_true);
      each.if_false = places.find(trees[index], each.if_false);
    }
    ++index;
  }
  const std::span targets = list_of(node, prefix + "_ids");
  const std::span owners = list_of(node, prefix + "_treeids", targets.size());
  const std::span leaves = list_of(node, prefix + "_nodeids", targets.size());
  const std::vector<double> weights = numbers_of(node, prefix + "_weights", targets.size());
  list.weights.reserve(targets.size());
  for (size_t index = 0; index < targets.size(); ++index) {
    list.weights.push_back(
        {places.find(owners[index], leaves[index]), targets[index], weights[index]});
  }
  return list;
}

// From opset 5. A test for membership of a set becomes a chain of tests for equality.
TreeList read_indexed_trees(const Call& node) {
  constexpr double membership = 6;
  TreeList list{read_tests(node, "nodes_splits"), node.integers("tree_roots")};
  const size_t count = list.nodes.size();
  const std::vector<double> modes = numbers_of(node, "nodes_modes", count);
  const std::span true_leaves = list_of(node, "nodes_trueleafs", count);
  const std::span false_leaves = list_of(node, "nodes_falseleafs", count);
  const std::span targets = list_of(node, "leaf_targetids");
  const std::vector<double> weights = numbers_of(node, "leaf_weights", targets.size());
  const std::vector<double> members = numbers_of(node, "membership_values");
  const auto append = [&](const TreeNode& added) {
    list.nodes.push_back(added);
    return std::ssize(list.nodes) - 1;
  };
  const auto child = [&](int64_t is_leaf, int64_t index) {
    if (static_cast<size_t>(index) >= (is_leaf != 0 ? targets.size() : count)) {
      invalid("the trees have no node or leaf {}", index);
    }
    return is_leaf == 0
               ? index
               : list.weights.emplace_back(append({}), targets[index], weights[index]).node;
  };
  auto next_member = members.begin();
  for (size_t index = 0; index < count; ++index) {
    if (!(modes[index] >= 0 && modes[index] <= membership))
      unsupported("the test {} is not supported", modes[index]);
    TreeNode test = list.nodes[index];
    test.if_true = child(true_leaves[index], test.if_true);
    test.if_false = child(false_leaves[index], test.if_false);
    test.test =
        modes[index] == membership ? TreeNode::equal : static_cast<TreeNode::Test>(modes[index]);
    if (modes[index] == membership) {
      test.threshold = NAN;  // Which nothing equals, and which ends each set.
      for (; next_member != members.end() && !std::isnan(*next_member); ++next_member) {
        if (!std::isnan(test.threshold)) test.if_false = append(test);
        test.threshold = *next_member;
      }
      if (next_member != members.end()) ++next_member;
    }
    list.nodes[index] = test;
  }
  return list;
}

// [rows, targets]. A target that no leaf has a weight for is 0.
Value score(const Call& node, const TreeList& list, int64_t targets, Reduction aggregate) {
  const DType dtype = node[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Reduction combine = aggregate == Reduction::mean ? Reduction::sum : aggregate;
  const op::TreeEnsemble ensemble{std::make_shared<const Forest>(list, targets, dtype, combine)};
  const Value y = apply(ensemble, {as_rows(cast(node[0], dtype))});
  if (aggregate == Reduction::mean) return y / static_cast<double>(list.roots.size());
  return combine == Reduction::sum ? y : select(equal(y, ensemble.forest->neutral()), 0, y);
}

// The targets past the base values have none.
Value plus_base(const Call& node, Value scores) {
  std::vector<double> base = numbers_of(node, "base_values");
  if (base.empty()) return scores;
  if (std::ssize(base) > scores.extent(1)) {
    unsupported("{} base values for {} scores are not supported", base.size(), scores.extent(1));
  }
  const Value given = node.builder().constant(Tensor::of<double>({std::ssize(base)}, base));
  return scores + pad(cast(given, scores.dtype()), {0}, {scores.extent(1) - std::ssize(base)});
}

Results lower_tree_regressor(const Call& node) {
  constexpr Reduction aggregates[] = {Reduction::sum, Reduction::mean, Reduction::min,
                                      Reduction::max};
  const Value scores =
      score(node, read_numbered_trees(node, "target"), node.integer("n_targets"),
            aggregates[node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})]);
  return cast(transformed(plus_base(node, scores), transform_of(node)), DType::float32);
}

// With two classes, the leaves may score only the second: by its probability where no weight is
// negative, and else by its margin.
Results lower_tree_classifier(const Call& node) {
  const Classes classes(node);
  TreeList list = read_numbered_trees(node, "class");
  const auto other_target = [&](const LeafWeight& each) {
    return each.target != list.weights[0].target;
  };
  if (classes.count() != 2 || std::ranges::any_of(list.weights, other_target)) {
    return classes.decide(plus_base(node, score(node, list, classes.count(), Reduction::sum)));
  }
  bool is_margin = false;
  for (LeafWeight& each : list.weights) {
    each.target = 0;
    is_margin = is_margin || each.weight < 0;
  }
  const Value second = plus_base(node, score(node, list, 1, Reduction::sum));
  return classes.decide_between_two(second, is_margin ? 0 : 0.5, is_margin ? 0 : 1);
}

Results lower_ensemble(const Call& node) {
  constexpr Reduction aggregates[] = {Reduction::mean, Reduction::sum, Reduction::min,
                                      Reduction::max};
  const uint64_t aggregate = node.integer("aggregate_function", 1);
  const uint64_t transform = node.integer("post_transform", 0);
  if (aggregate >= std::size(aggregates) || transform > static_cast<uint64_t>(Transform::probit)) {
    unsupported("aggregate_function {} with post_transform {} is not supported", aggregate,
                transform);
  }
  const Value scores =
      score(node, read_indexed_trees(node), node.integer("n_targets"), aggregates[aggregate]);
  return cast(transformed(scores, static_cast<Transform>(transform)), node[0].dtype());
}

}  // namespace

Operators tree_operators() {
  // The rates at which nodes are reached are hints.
  static constexpr Operator table[] = {
      {"TreeEnsemble", lower_ensemble, "nodes_hitrates*"},
      {"TreeEnsembleClassifier", lower_tree_classifier, "nodes_hitrates*"},
      {"TreeEnsembleRegressor", lower_tree_regressor, "nodes_hitrates*"},
  };
  return table;
}

}  // namespace forerun::import::onnx
