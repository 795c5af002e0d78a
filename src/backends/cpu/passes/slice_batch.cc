#include "backends/cpu/passes/slice_batch.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/integer/ops.h"
#include "backends/cpu/passes/merge_pixels.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "graph/rewrite.h"
#include "kernels/cost.h"

namespace forerun::cpu {
namespace {

// The first axis that is longer than 1, along which samples would lie end to end.
int leading_axis(const Shape& shape) {
  return static_cast<int>(
      std::find_if(shape.begin(), shape.end(), [](int64_t extent) { return extent != 1; }) -
      shape.begin());
}

class Slicer {
 public:
  Slicer(const Graph& graph, int64_t samples)
      : graph_(graph),
        batch_(batch_of(graph)),
        samples_(samples),
        uses_(graph.use_counts()),
        has_samples_(graph.values.size()) {}

  std::optional<Graph> slice(Evaluator evaluator) {
    Builder builder(evaluator);
    Values inputs;
    for (const ValueId input : graph_.inputs) {
      Type type = graph_.type(input);
      has_samples_[input] = holds_samples(type, batch_);
      if (has_samples_[input]) type.shape = sliced(input);
      inputs.push_back(builder.input(type));
    }
    const Values outputs =
        inline_graph(builder, graph_, inputs, [&](const Site& site) { return rebuild(site); });
    const auto has_samples = [&](ValueId value) { return has_samples_[value]; };
    if (!std::all_of(graph_.outputs.begin(), graph_.outputs.end(), has_samples)) return {};
    return std::move(builder).finish(inputs, outputs);
  }

 private:
  const Shape& shape_of(ValueId value) const { return *graph_.type(value).shape; }
  bool has_samples(const Node& node, size_t index) const {
    return node.input(index) != no_value && has_samples_[node.inputs[index]];
  }

  Shape sliced(ValueId value) const {
    Shape shape = shape_of(value);
    const int axis = leading_axis(shape);
    if (axis == shape.rank() || shape[axis] % batch_ != 0) unsupported("samples are mixed");
    shape[axis] = shape[axis] / batch_ * samples_;
    return shape;
  }

  // Whether all operands with samples have them on the axis that becomes the result's.
  bool broadcasts_alike(const Node& node) const {
    const auto from_back = [&](ValueId value) {
      return shape_of(value).rank() - leading_axis(shape_of(value));
    };
    return std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
      return input == no_value || !has_samples_[input] ||
             from_back(input) == from_back(node.outputs[0]);
    });
  }

  // An op that mixes samples nearly always shows it in the shape of its result. These are the ones
  // that could do so and keep the shape.
  bool keeps_apart(const Site& site) const {
    const Node& node = site.node;
    if (node.op.is_one_of<op::Cast, op::Reshape, op::Transpose, op::Squeeze, op::Unsqueeze,
                          op::Reduce, op::ArgReduce, IntegerTable>()) {
      return true;
    }
    if (node.op.is_one_of<op::Map, op::MapChain, op::Quantize, op::Dequantize, op::MatMul,
                          IntegerPair>()) {
      return broadcasts_alike(node);
    }
    const Shape& shape = shape_of(node.inputs[0]);
    const auto is_other = [&](int64_t axis) {
      return normalize_axis(axis, shape.rank()) > leading_axis(shape);
    };
    if (const auto* gather = site.op<op::Gather>()) {
      return has_samples(node, 0) ? is_other(gather->axis) && !has_samples(node, 1)
                                  : gather->batch_axes == 0;
    }
    if (const auto* concat = site.op<op::Concat>()) return is_other(concat->axis);
    if (!has_samples(node, 0)) return false;
    if (const auto* softmax = site.op<op::Softmax>()) return is_other(softmax->axis);
    if (const auto* slice = site.op<op::Slice>()) {
      return std::all_of(slice->axes.begin(), slice->axes.end(), is_other);
    }
    if (leading_axis(shape) != 0) return false;
    if (node.op.is<op::Pad>()) return site[2].integers()[0] == 0 && site[3].integers()[0] == 0;
    if (node.op.is<op::Attention>()) return broadcasts_alike(node);
    return shape.rank() > 1 &&
           (node.op.is_one_of<RedoNans, IntegerProduct>() ||
            (!has_samples(node, 1) &&
             node.op.is_one_of<op::Conv, op::ConvTranspose, op::Pool, op::Resize, op::LayerNorm,
                               op::Recurrent, IntegerAverage, FitLevels>()));
  }

  // A constant that binding has repeated for each sample, such as a class token or a first state.
  Value sliced_constant(ValueId id, Value value) const {
    const Tensor& literal = graph_.values[id].literal;
    if (!literal.allocated() || literal.dtype() == DType::string) return value;
    const Shape shape = sliced(id);
    const size_t block = literal.byte_count() / batch_;
    const auto* bytes = static_cast<const std::byte*>(literal.data());
    if (std::memcmp(bytes, bytes + block, literal.byte_count() - block) != 0) return value;
    return value.builder().constant(literal.view(shape));
  }

  Values rebuild(const Site& site) {
    const Node& node = site.node;
    bool reads_samples = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      reads_samples |= has_samples(node, index);
    }
    if (!reads_samples) return {};
    if (!keeps_apart(site)) unsupported("samples are mixed");
    Values operands = site.operands;
    for (size_t index = 0; index < operands.size(); ++index) {
      const bool is_state =
          node.op.is<op::Recurrent>() &&
          (index == op::Recurrent::initial_hidden || index == op::Recurrent::initial_cell);
      if (operands[index] && (is_state || node.op.is<op::Concat>())) {
        operands[index] = sliced_constant(node.inputs[index], operands[index]);
      }
    }
    if (node.op.is<op::Reshape>()) {
      const Shape target = sliced(node.outputs[0]);
      operands[1] = site.builder.integers({target.begin(), target.end()});
    }
    Values results = site.copy(operands);
    for (size_t index = 0; index < results.size(); ++index) {
      const ValueId output = node.outputs[index];
      has_samples_[output] = true;
      if (uses_[output] > 0 && results[index].shape() != sliced(output)) {
        unsupported("samples are mixed");
      }
    }
    return results;
  }

  const Graph& graph_;
  const int64_t batch_, samples_;
  const std::vector<int> uses_;
  std::vector<bool> has_samples_;
};

}  // namespace

int64_t batch_of(const Graph& graph) {
  if (graph.inputs.empty()) return 1;
  const Shape& shape = *graph.type(graph.inputs[0]).shape;
  return shape.rank() > 0 && shape.count() > 0 ? shape[0] : 1;
}

bool holds_samples(const Type& input, int64_t batch) {
  return input.shape->rank() > 0 && (*input.shape)[0] == batch;
}

int64_t best_slice(const Graph& graph) {
  const int64_t batch = batch_of(graph);
  if (batch == 1) return batch;
  double weights = 0, all = 1, largest = 1;
  for (const ValueInfo& value : graph.values) {
    const auto bytes = static_cast<double>(value.type.byte_count());
    const Node* node = value.producer >= 0 ? &graph.nodes[value.producer] : nullptr;
    // Packed weights are nodes without operands. An embedding table is not read whole, and errs on
    // the side of larger slices.
    if (value.literal.allocated() || (node != nullptr && node->inputs.empty())) {
      weights += bytes;
    } else if (node != nullptr) {
      all += bytes;
      largest = std::max(largest, bytes);
      if (const auto* product = node->op.as<IntegerProduct>()) {
        weights += static_cast<double>(product->weights.count());
      }
    }
  }
  // A lone step has nothing to keep in the cache for the next.
  if (all < 2 * largest) return batch;
  const double share =
      std::max(static_cast<double>(kernels::level2_block()) / largest, weights / all);
  if (share > 0.5) return batch;
  // Products need a few rows to fill their tiles, which a recurrent layer has only from its batch.
  const auto is_recurrent = [](const Node& node) { return node.op.is<op::Recurrent>(); };
  const int64_t least = std::any_of(graph.nodes.begin(), graph.nodes.end(), is_recurrent) ? 12 : 1;
  const int64_t wanted = std::max(least, static_cast<int64_t>(share * static_cast<double>(batch)));
  return divide_up(batch, divide_up(batch, wanted));
}

std::optional<Graph> slice_batch(const Graph& graph, int64_t samples, Evaluator evaluator) {
  try {
    return Slicer(graph, samples).slice(evaluator);
  } catch (const Error&) {
    return {};  // Some op's operands fit one another only with the whole batch.
  }
}

}  // namespace forerun::cpu
