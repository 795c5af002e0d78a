// Ensembles of decision trees. Every row walks down all the trees at once, a level at a time.
#include <algorithm>
#include <map>
#include <set>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/ml/classical.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

constexpr int deepest_tree = 512;

// The nodes of all trees in one list. Both children of a leaf are the leaf itself.
struct Forest {
  std::map<std::pair<int64_t, int64_t>, int64_t> places;  // By tree and node.
  Ints roots;
  Ints features;
  Ints children;  // For each node: where its test fails, where it holds, and where x is NaN.
  std::string mode = "BRANCH_LEQ";

  int64_t place(int64_t tree, int64_t id) const {
    const auto found = places.find({tree, id});
    if (found == places.end()) invalid("tree {} has no node {}", tree, id);
    return found->second;
  }
};

Ints list_of(const Call& node, std::string_view name, size_t count) {
  const Ints list = node.integers(name);
  if (list.size() != count) invalid("{} has {} entries, expected {}", name, list.size(), count);
  return list;
}

Forest read_forest(const Call& node) {
  const std::vector<std::string> modes = node.texts("nodes_modes");
  const size_t count = modes.size();
  const Ints trees = list_of(node, "nodes_treeids", count);
  const Ints ids = list_of(node, "nodes_nodeids", count);
  const Ints if_true = list_of(node, "nodes_truenodeids", count);
  const Ints if_false = list_of(node, "nodes_falsenodeids", count);
  Ints missing_is_true = node.integers("nodes_missing_value_tracks_true");
  missing_is_true.resize(count);
  Forest forest{.features = list_of(node, "nodes_featureids", count)};
  std::set<std::string> tests;
  for (int64_t index = 0; index < std::ssize(modes); ++index) {
    forest.places[{trees[index], ids[index]}] = index;
    if (index == 0 || trees[index] != trees[index - 1]) forest.roots.push_back(index);
  }
  for (int64_t index = 0; index < std::ssize(modes); ++index) {
    const bool is_leaf = modes[index] == "LEAF";
    const int64_t no = is_leaf ? index : forest.place(trees[index], if_false[index]);
    const int64_t yes = is_leaf ? index : forest.place(trees[index], if_true[index]);
    forest.children.insert(forest.children.end(),
                           {no, yes, missing_is_true[index] != 0 ? yes : no});
    if (is_leaf) forest.features[index] = 0;
    if (!is_leaf) forest.mode = *tests.insert(modes[index]).first;
  }
  if (tests.size() > 1) unsupported("trees with several kinds of test are not supported");
  return forest;
}

int depth_of(const Forest& forest) {
  std::set<int64_t> level(forest.roots.begin(), forest.roots.end());
  for (int depth = 0; depth <= deepest_tree; ++depth) {
    std::set<int64_t> next;
    for (const int64_t place : level) {
      if (forest.children[3 * place] == place) continue;
      next.insert({forest.children[3 * place], forest.children[3 * place + 1]});
    }
    if (next.empty()) return depth;
    level = std::move(next);
  }
  fail(Error::Kind::limit, "a tree is more than {} levels deep", deepest_tree);
}

Value test(const std::string& mode, Value x, Value threshold) {
  if (mode == "BRANCH_LEQ") return less_equal(x, threshold);
  if (mode == "BRANCH_LT") return less(x, threshold);
  if (mode == "BRANCH_GTE") return greater_equal(x, threshold);
  if (mode == "BRANCH_GT") return greater(x, threshold);
  if (mode == "BRANCH_EQ") return equal(x, threshold);
  unsupported("the test {} is not supported", mode);
}

// The leaf that each row reaches in each tree, as [rows, trees].
Value find_leaves(const Call& node, const Forest& forest) {
  Builder& builder = node.builder();
  const auto table = [&](const Ints& list) { return cast(builder.integers(list), DType::int32); };
  const DType dtype = node[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Value x = as_rows(cast(node[0], dtype));
  const Value features = table(forest.features);
  const Value children = table(forest.children);
  const Value thresholds = cast(real_vector(builder, node.reals("nodes_values")), dtype);
  Value places =
      broadcast(table(forest.roots), concat({extent_of(x, 0), builder.integers({1})}, 0));
  for (int level = depth_of(forest); level > 0; --level) {
    const Value value = apply(op::GatherElements{1}, {x, gather(features, places)});
    const Value holds = cast(test(forest.mode, value, gather(thresholds, places)), DType::int32);
    places = gather(children, places * 3 + select(not_equal(value, value), 2, holds));
  }
  return places;
}

// The sum over the trees of their leaves' weights, as [rows, targets]. The attributes that list
// those start with `prefix`.
Value sum_leaves(const Call& node, const Forest& forest, const std::string& prefix, int64_t targets,
                 const Ints& columns) {
  Builder& builder = node.builder();
  const Ints trees = list_of(node, prefix + "_treeids", columns.size());
  const Ints ids = list_of(node, prefix + "_nodeids", columns.size());
  Ints rows;
  for (size_t index = 0; index < ids.size(); ++index)
    rows.push_back(forest.place(trees[index], ids[index]));
  const Value zeros = broadcast(builder.scalar(DType::float32, 0),
                                builder.integers({std::ssize(forest.features), targets}));
  const Value weights = apply(op::ScatterNd{Function::add},
                              {zeros, stack({builder.integers(rows), builder.integers(columns)}, 1),
                               real_vector(builder, node.reals(prefix + "_weights"))});
  return reduce(Reduction::sum, gather(weights, find_leaves(node, forest)), {1});
}

Value plus_base(const Call& node, Value scores) {
  const std::vector<float> base = node.reals("base_values");
  return base.empty() ? scores : scores + real_vector(node.builder(), base);
}

Results lower_regressor(const Call& node) {
  const Forest forest = read_forest(node);
  Value scores =
      sum_leaves(node, forest, "target", node.integer("n_targets"), node.integers("target_ids"));
  if (node.choice("aggregate_function", {"SUM", "AVERAGE"}) == 1) {
    scores = scores / static_cast<double>(forest.roots.size());
  }
  return post_transform(node, plus_base(node, scores));
}

// With two classes, the leaves may score only the second: by its probability where no weight is
// negative, and else by its margin.
Results lower_classifier(const Call& node) {
  const Forest forest = read_forest(node);
  const Ints labels = node.integers("classlabels_int64s");
  const Ints columns = node.integers("class_ids");
  if (labels.size() != 2 || std::set(columns.begin(), columns.end()).size() != 1) {
    const Value scores =
        plus_base(node, sum_leaves(node, forest, "class", std::ssize(labels), columns));
    return {best_labels(scores, labels), post_transform(node, scores)};
  }
  const std::vector<float> weights = node.reals("class_weights");
  const bool is_margin = std::any_of(weights.begin(), weights.end(), [](float w) { return w < 0; });
  if (node.reals("base_values").size() > 1 ||
      (!is_margin && node.text("post_transform", "NONE") != "NONE")) {
    unsupported("this way of scoring two classes is not supported");
  }
  const Value score = plus_base(node, sum_leaves(node, forest, "class", 1, Ints(columns.size())));
  const Value scores = concat({is_margin ? -score : 1 - score, score}, 1);
  return {best_labels(scores, labels), post_transform(node, scores)};
}

constexpr Operator table[] = {
    {"TreeEnsembleClassifier", lower_classifier,
     "base_values class_ids class_nodeids class_treeids class_weights classlabels_int64s "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes "
     "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values post_transform"},
    {"TreeEnsembleRegressor", lower_regressor,
     "aggregate_function base_values n_targets nodes_falsenodeids nodes_featureids nodes_hitrates "
     "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids "
     "nodes_values post_transform target_ids target_nodeids target_treeids target_weights"},
};

}  // namespace

Operators tree_operators() { return table; }

}  // namespace forerun::import::onnx
