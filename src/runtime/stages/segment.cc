// Binds a graph to the shapes of its inputs, and keeps the plans that this gives.

#include <algorithm>
#include <cstring>

#include "core/stack_memory.h"
#include "graph/arrange.h"
#include "kernels/movement/tensor_copies.h"
#include "passes/pipeline.h"
#include "passes/simplify.h"
#include "runtime/stage.h"

namespace forerun {
namespace {

constexpr size_t most_plans = 64;

// Whether a rank-4 tensor is dense in the order NHWC. It is then bound as such, with a Transpose
// that cancels the one with which an NCHW model starts.
bool is_channels_last(const Tensor& tensor) {
  if (tensor.rank() != 4 || tensor.is_contiguous()) return false;
  int64_t step = 1;
  for (const int axis : {1, 3, 2, 0}) {
    if (tensor.shape()[axis] != 1 && tensor.strides()[axis] != step) return false;
    step *= tensor.shape()[axis];
  }
  return true;
}

// Which inputs the parameters of the graph's nodes are computed from.
std::vector<bool> inputs_bound_by_value(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool result_needed = std::any_of(node->outputs.begin(), node->outputs.end(),
                                           [&](ValueId output) { return needed[output]; });
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      if (node->inputs[index] == no_value) continue;
      if (node->op.is_parameter(index) || (result_needed && !node->op.is<op::ShapeOf>())) {
        needed[node->inputs[index]] = true;
      }
    }
  }
  std::vector<bool> by_value;
  for (const ValueId input : graph.inputs) by_value.push_back(needed[input]);
  return by_value;
}

// Which inputs have their elements read, and not only their shapes.
std::vector<bool> inputs_read(const Graph& graph) {
  std::vector<int> uses = graph.use_counts();
  for (const Node& node : graph.nodes) {
    if (node.op.is<op::ShapeOf>()) --uses[node.inputs[0]];
  }
  std::vector<bool> is_read;
  for (const ValueId input : graph.inputs) is_read.push_back(uses[input] > 0);
  return is_read;
}

// What a plan assumes of one input.
struct Assumption {
  Shape shape;
  bool channels_last = false;
  Tensor value;  // Allocated where the input is bound by value.

  bool holds_for(const Tensor& tensor) const {
    if (shape != tensor.shape()) return false;
    if (!value.allocated()) return channels_last == is_channels_last(tensor);
    return std::memcmp(value.data(), tensor.contiguous().data(), value.byte_count()) == 0;
  }
};

struct Plan {
  std::vector<Assumption> assumptions;
  Types results;
  std::unique_ptr<Program> program;
};

class Segment final : public Stage {
 public:
  Segment(Graph graph, Devices& devices)
      : graph_(std::move(graph)),
        by_value_(inputs_bound_by_value(graph_)),
        is_read_(inputs_read(graph_)),
        devices_(devices) {}

  void run(Inputs inputs, Results results, Run& run) const override {
    const std::shared_ptr<const Plan> plan = plan_for(inputs, run);
    StackMemory<1024> memory;
    auto from = memory.vector<const void*>(inputs.size());
    auto to = memory.vector<void*>(results.size());
    std::vector<Tensor> compacted;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& tensor = *inputs[index].tensor;
      const bool dense =
          !is_read_[index] || plan->assumptions[index].channels_last || tensor.is_contiguous();
      from[index] =
          (dense ? tensor : compacted.emplace_back(kernels::dense(tensor, run.workers))).data();
    }
    for (size_t index = 0; index < results.size(); ++index) {
      make_room(plan->results[index], *results[index]);
      to[index] = results[index]->data();
    }
    plan->program->run(from, to, run);
  }

  Resident resident(Inputs inputs) const override {
    if (std::count(by_value_.begin(), by_value_.end(), true) > 0) return {};
    Run run;
    const std::shared_ptr<const Plan> plan = plan_for(inputs, run);
    if (!plan->program->is_resident()) return {};
    return {{plan, plan->program.get()}, plan->results};
  }

 private:
  std::shared_ptr<const Plan> plan_for(Inputs inputs, Run& run) const {
    const auto fits = [&](const std::shared_ptr<const Plan>& plan) {
      return std::equal(
          inputs.begin(), inputs.end(), plan->assumptions.begin(),
          [](const Input& in, const Assumption& a) { return a.holds_for(*in.tensor); });
    };
    std::unique_lock lock(mutex_);
    auto found = std::find_if(plans_.begin(), plans_.end(), fits);
    if (found == plans_.end()) {
      lock.unlock();
      run.spend_plan();
      std::shared_ptr<const Plan> plan = bind(inputs);
      lock.lock();
      if (plans_.size() == most_plans) plans_.pop_back();
      found = plans_.insert(plans_.end(), std::move(plan));
    }
    std::rotate(plans_.begin(), found, found + 1);
    return plans_.front();
  }

  std::shared_ptr<const Plan> bind(Inputs inputs) const {
    auto plan = std::make_shared<Plan>();
    Builder builder(devices_.evaluator());
    Values ports, bound;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& tensor = *inputs[index].tensor;
      const Shape& shape = tensor.shape();
      Assumption& assumption = plan->assumptions.emplace_back(Assumption{shape});
      assumption.channels_last = !by_value_[index] && is_channels_last(tensor);
      if (by_value_[index]) assumption.value = tensor.clone().contiguous();
      const Shape stored =
          assumption.channels_last ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
      ports.push_back(builder.input({tensor.dtype(), stored}));
      bound.push_back(by_value_[index]           ? builder.constant(assumption.value)
                      : assumption.channels_last ? to_channels_first(ports.back())
                                                 : ports.back());
    }

    Graph graph;
    try {
      const auto rule = [](const Site& site) { return passes::simplify_node(site); };
      const Values outputs = inline_graph(builder, graph_, bound, rule);
      graph = std::move(builder).finish(ports, outputs);
    } catch (const Error& error) {
      // The model was consistent as far as could be seen at load, so the inputs are at fault.
      if (error.kind() != Error::Kind::invalid_model) throw;
      throw Error(Error::Kind::usage, error.what());
    }
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (graph.type(output).is_static()) continue;
        throw node.blame(Error(Error::Kind::unsupported, "the shape of its result is not known"));
      }
    }
    for (const ValueId output : graph.outputs) plan->results.push_back(graph.type(output));
    plan->program = devices_.compile(passes::specialize(std::move(graph), devices_.evaluator()));
    return plan;
  }

  const Graph graph_;
  const std::vector<bool> by_value_, is_read_;
  Devices& devices_;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<std::shared_ptr<const Plan>> plans_;  // The last used comes first.
};

}  // namespace

std::unique_ptr<Stage> make_segment(Graph graph, Devices& devices) {
  return std::make_unique<Segment>(std::move(graph), devices);
}

}  // namespace forerun
