// Ensembles of decision trees, against a walk down the nodes as a file lists them.
#include "graph/ops/trees.h"

#include <cmath>

#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr int64_t features = 5;

// Few enough that rows often lie on a threshold. No float32 is 0.1.
double random_value(Random& random) {
  return random.chance(0.8)
             ? static_cast<double>(random.integer(-4, 4)) / 2
             : random.pick<double>({0.1, 0.1F, -0.0, NAN, INFINITY, -INFINITY, 1e30});
}

// Now and then two nodes lead to one, as in a chain of categories.
int64_t grow(Random& random, TreeList& list, int depth, int64_t first_target, int64_t end_target) {
  TreeNode node;
  if (depth > 0 && random.chance(0.85)) {
    node = {static_cast<TreeNode::Test>(random.integer(0, TreeNode::not_equal)), random.chance(),
            random.integer(0, features - 1), random_value(random)};
    node.if_true = grow(random, list, depth - 1, first_target, end_target);
    const TreeNode below = list.nodes[node.if_true];
    node.if_false = below.test != TreeNode::leaf && random.chance(0.1)
                        ? below.if_false
                        : grow(random, list, depth - 1, first_target, end_target);
  }
  for (int64_t target = first_target; node.test == TreeNode::leaf && target < end_target;
       ++target) {
    if (random.chance(0.9))
      list.weights.push_back({std::ssize(list.nodes), target, random.uniform(-1, 1)});
  }
  list.nodes.push_back(node);
  return std::ssize(list.nodes) - 1;
}

int64_t leaf_reached(const TreeList& list, int64_t index, const double* row) {
  while (list.nodes[index].test != TreeNode::leaf) {
    const TreeNode& node = list.nodes[index];
    const double x = row[node.feature], t = node.threshold;
    const bool holds[] = {x <= t, x<t, x >= t, x> t, x == t, x != t};
    index =
        holds[node.test] || (node.holds_for_nan && std::isnan(x)) ? node.if_true : node.if_false;
  }
  return index;
}

std::vector<double> naive_scores(const TreeList& list, const Forest& forest, const Tensor& x) {
  const std::vector<double> values = doubles(x);
  std::vector<double> scores(x.shape()[0] * forest.targets, forest.neutral());
  for (int64_t row = 0; row < x.shape()[0]; ++row) {
    for (const int64_t root : list.roots) {
      const int64_t leaf = leaf_reached(list, root, &values[row * features]);
      for (const LeafWeight& each :
           std::ranges::equal_range(list.weights, leaf, {}, &LeafWeight::node)) {
        double& score = scores[row * forest.targets + each.target];
        score = forest.combine == Reduction::sum   ? score + each.weight
                : forest.combine == Reduction::min ? std::min(score, each.weight)
                                                   : std::max(score, each.weight);
      }
    }
  }
  return scores;
}

TEST(Trees, RandomEnsembles) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const int64_t targets = random.pick({1, 1, 3, 19}), rows = random.pick({1, 7, 9, 64, 67, 300});
    const DType dtype = random.pick({DType::float32, DType::float64});
    TreeList list;
    for (int64_t tree = random.pick({1, 8, 21}); tree > 0; --tree) {
      const int64_t first = random.integer(0, targets - 1);
      list.roots.push_back(grow(random, list, random.pick({0, 2, 4, 6, 11}), first,
                                random.chance() ? first + 1 : targets));
    }
    const auto forest = std::make_shared<const Forest>(
        list, targets, dtype,
        random.pick({Reduction::sum, Reduction::sum, Reduction::min, Reduction::max}));
    std::vector<double> values(rows * features);
    for (double& value : values) value = random_value(random);
    const Tensor x = from_doubles(dtype, {rows, features}, values);
    const auto score = [&](const Tensor& given) {
      return run_graph({given}, [&](const Values& in) {
        return Values{apply(op::TreeEnsemble{forest}, in)};
      })[0];
    };
    const Tensor y = score(x);
    EXPECT_TRUE(is_close(y, naive_scores(list, *forest, x))) << "round " << round;
    EXPECT_TRUE(same_bits(score(x.batch(0)), y.batch(0))) << "round " << round;
  }
}

TEST(Trees, BrokenOnesAreRefused) {
  const auto error_for = [](const TreeList& list) {
    return error_of([&] { const Forest forest(list, 1, DType::float32, Reduction::sum); });
  };
  const TreeNode test{.test = TreeNode::less, .if_true = 1, .if_false = 0};
  EXPECT_EQ(error_for({{test, {}}, {0}}), "tree 0 leads in a circle");
  EXPECT_EQ(error_for({{{}}, {1}}), "the trees have no node 1");
  EXPECT_EQ(error_for({{{}}, {0}, {{0, 1, 0.5}}}), "a leaf has a weight for target 1 of 1");
}

}  // namespace
}  // namespace forerun::testing
