// The graph is bound to a batch whose size is a large prime, so that the axis which holds the rows
// is known in every value by its extent. Each op must then carry that axis along, untouched.
#include "analysis/row_independence.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "forerun/quantization.h"
#include "forerun/sample.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "passes/simplify.h"
#include "runtime/loading.h"

namespace forerun {
namespace {

constexpr int64_t prime = 1009;

// Index i of `axis` belongs to the row (i / run) % prime. Heads that a Reshape has merged with the
// batch make a run longer than 1.
struct Rows {
  int axis;
  int64_t extent;
  int64_t run = 1;
};

std::optional<Rows> rows_in(const Type& type) {
  if (!type.is_static() || type.shape->count() % (prime * prime) == 0) return std::nullopt;
  for (int axis = 0; axis < type.shape->rank(); ++axis) {
    if ((*type.shape)[axis] % prime == 0) return Rows{axis, (*type.shape)[axis]};
  }
  return std::nullopt;
}

template <class... Ops>
std::optional<int64_t> axis_of(const Op& op) {
  std::optional<int64_t> axis;
  ((axis = op.is<Ops>() ? op.as<Ops>()->axis : axis), ...);
  return axis;
}

// Whether an op that keeps the extent of `axis` in this operand also keeps its indices apart.
bool keeps_apart(const Op& op, size_t operand, int axis, int rank) {
  static const std::set<std::string_view> on_any_axis = {
      "ArgReduce", "Broadcast", "Cast",     "Concat", "Dequantize", "Map",      "MapChain",
      "MatMul",    "Pad",       "Quantize", "Reduce", "Tile",       "Transpose"};
  static const std::set<std::string_view> on_first_axis = {"Conv",   "ConvTranspose", "Pool",
                                                           "Resize", "Attention",     "Recurrent"};
  const auto is_axis = [&](int64_t named) { return named == axis || named + rank == axis; };
  if (const auto along =
          axis_of<op::Accumulate, op::Gather, op::GatherElements, op::Softmax, op::TopK>(op)) {
    return operand > 0 || !is_axis(*along);
  }
  if (const auto* slice = op.as<op::Slice>()) {
    return std::ranges::none_of(slice->axes, is_axis) ||
           std::ranges::all_of(slice->steps, [](int64_t step) { return step == 1; });
  }
  if (op.is<op::LayerNorm>() || op.name() == "TreeEnsemble") return axis + 1 < rank;
  if (op.name() == "Recurrent" && rank == 3 && operand > 0) return axis == 1;  // A first state.
  return on_any_axis.contains(op.name()) || (axis == 0 && on_first_axis.contains(op.name()));
}

// The rows in one result of `node`, given those of the values before it.
std::optional<Rows> follow(const Graph& graph, const Node& node, ValueId result,
                           const std::vector<std::optional<Rows>>& known) {
  std::optional<Rows> rows = rows_in(graph.type(result));
  std::set<int64_t> runs;
  for (size_t operand = 0; rows && operand < node.inputs.size(); ++operand) {
    const ValueId input = node.inputs[operand];
    if (input == no_value || graph.values[input].is_constant) continue;
    if (!known[input]) return std::nullopt;
    const Rows& from = *known[input];
    const Shape &before = *graph.type(input).shape, &after = *graph.type(result).shape;
    rows->run = from.run;
    if (node.op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>()) {
      const int64_t elements = from.run * before.count(from.axis + 1, before.rank());
      const int64_t stride = after.count(rows->axis + 1, after.rank());
      rows->run = elements / stride;
      if (elements % stride != 0 || rows->extent % (rows->run * prime) != 0) return std::nullopt;
    } else if (from.extent != rows->extent ||
               !keeps_apart(node.op, operand, from.axis, before.rank())) {
      return std::nullopt;
    }
    runs.insert(rows->run);
  }
  return runs.size() == 1 ? rows : std::nullopt;
}

Shape batch_shape(const TensorInfo& input, int64_t rows) {
  Shape shape = sample_shape(input);
  shape[0] = rows;
  return shape;
}

bool graph_keeps_rows_apart(const ModelFile& file) {
  Loading loading(file.path, file.options);
  const import::ImportedModel model = loading.import(loading.options());
  Builder builder(loading.evaluator());
  Values inputs;
  for (const TensorInfo& input : model.inputs) {
    inputs.push_back(builder.input({input.dtype, batch_shape(input, prime)}));
  }
  const Values outputs = inline_graph(builder, model.graph, inputs,
                                      [](const Site& site) { return passes::simplify_node(site); });
  const Graph graph = std::move(builder).finish(inputs, outputs);

  std::vector<std::optional<Rows>> known(graph.values.size());
  for (const ValueId input : graph.inputs) known[input] = rows_in(graph.type(input));
  for (const Node& node : graph.nodes) {
    for (const ValueId result : node.outputs) known[result] = follow(graph, node, result, known);
  }
  return std::ranges::all_of(graph.outputs, [&](ValueId output) {
    return known[output] && known[output]->axis == 0 && known[output]->extent == prime;
  });
}

// The batch's size or a row's place in it may have become a constant, which the graph does not
// show.
bool trial_agrees(const Model& model) {
  constexpr int64_t count = 3;
  std::vector<Tensor> inputs, together(model.outputs().size());
  for (const TensorInfo& input : model.inputs()) {
    inputs.push_back(sample_input(input, batch_shape(input, count), inputs.size()));
  }
  model.run(inputs, together, {.arranged = true});
  for (Tensor& input : inputs) input = input.batch(count - 1);
  std::vector<Tensor> alone(together.size());
  model.run(inputs, alone, {.arranged = true});
  return std::ranges::equal(alone, together, [](const Tensor& own, const Tensor& all) {
    const Tensor wanted = real_values(own, {}), got = real_values(all.batch(count - 1), {});
    double largest = 0;
    for (const double value : wanted.values<double>()) largest = std::max(largest, std::abs(value));
    return std::ranges::equal(
        wanted.values<double>(), got.values<double>(),
        [&](double a, double b) { return std::abs(a - b) <= 1e-4 * largest; });
  });
}

}  // namespace

bool rows_are_independent(const Model& model, const ModelFile& file) {
  const auto has_free_batch = [](const TensorInfo& input) {
    return input.shape && input.shape->rank() > 0 && (*input.shape)[0] == Shape::free;
  };
  if (model.has_state() || !std::ranges::all_of(model.inputs(), has_free_batch)) return false;
  try {
    return graph_keeps_rows_apart(file) && trial_agrees(model);
  } catch (const Error&) {  // The made-up shapes or values do not suit the model.
    return false;
  }
}

}  // namespace forerun
