#include "backends/gpu/backend.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "backends/arena_planner.h"
#include "backends/cpu/backend.h"
#include "backends/denormals.h"
#include "backends/gpu/language/block_weights.h"
#include "backends/gpu/lowering.h"
#include "backends/gpu/merge_products.h"
#include "graph/ops/movement.h"

namespace forerun::gpu {
namespace {

const LoweringRow* find_lowering(const Op& op) {
  for (const LoweringTable table :
       {attention_lowerings(), block_lowerings(), cache_lowerings(), elementwise_lowerings(),
        movement_lowerings(), product_lowerings(), recurrent_lowerings(), reduction_lowerings(),
        spatial_lowerings()}) {
    for (const LoweringRow& each : table) {
      if (each.op == op.name()) return &each;
    }
  }
  return nullptr;
}

// Whether the value has elements, and a float or an int can hold each. An int64 that comes at run
// time is checked as it is read.
bool is_representable(const ValueInfo& value) {
  const DType dtype = value.type.dtype;
  if (value.type.shape->count() == 0) return false;
  if (is_float(dtype)) return dtype == DType::float32;
  if (is_unsigned(dtype)) return size_of(dtype) < 4;
  if (dtype != DType::int64 || !value.literal.allocated()) return true;
  const std::span<const int64_t> elements = value.literal.values<int64_t>();
  return std::all_of(elements.begin(), elements.end(), std::in_range<int32_t, int64_t>);
}

void lower_graph(const Graph& graph, Planner& planner, Plan& plan) {
  Expressions values(graph.values.size());
  for (const ValueId input : graph.inputs) {
    const Type& type = graph.type(input);
    plan.inputs.push_back(planner.allocate(type.dtype, type.shape->count()));
    values[input] = Planner::contents(plan.inputs.back(), type.dtype);
  }
  const std::vector<int> use_counts = graph.use_counts();
  for (const Node& node : graph.nodes) {
    planner.set_label({node.layer ? node.layer->name : "", std::string(node.op.name())});
    try {
      const Expressions results =
          find_lowering(node.op)->lower({{graph, node, planner.traits()}, planner, values});
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        const ValueId output = node.outputs[index];
        const ExpressionRef& result = values[output] = results[index];
        const bool leaves = std::count(graph.outputs.begin(), graph.outputs.end(), output) > 0;
        if (leaves && !result->buffer) planner.stored_as(result, result->dtype);
        if (use_counts[output] > 1) planner.often(result);
      }
    } catch (const Error& error) {
      throw node.blame(error);
    }
  }
  planner.set_label({"", "Copy"});
  for (const ValueId output : graph.outputs) {
    if (!values[output]) values[output] = planner.literal(graph.values[output].literal);
    plan.outputs.push_back(planner.stored_as(values[output], graph.type(output).dtype));
  }
  if (plan.status) {
    planner.set_label({"", "ClearStatus"});
    const int64_t count = plan.status->count;
    planner.write(Planner::number(DType::int32, count, 0), plan.status, IndexMap::identity(count));
    std::rotate(plan.steps.begin(), plan.steps.end() - 1, plan.steps.end());
    plan.outputs.push_back(plan.status);
  }
}

// Every buffer of a plan, with the steps between which it is in use.
std::vector<std::pair<Buffer*, Lifetime>> lifetimes(const Plan& plan) {
  std::vector<std::pair<Buffer*, Lifetime>> result;
  std::map<const Buffer*, size_t> places;
  const auto use = [&](const BufferRef& buffer, int step) {
    const auto [place, is_new] = places.emplace(buffer.get(), result.size());
    if (is_new) result.push_back({buffer.get(), {buffer->padded_bytes(), step, step}});
    result[place->second].second.last = step;
  };
  int time = 0;
  for (const BufferRef& input : plan.inputs) use(input, time);
  for (const Step& step : plan.steps) {
    for (const Binding& binding : step.bindings) use(binding.buffer, time);
    ++time;
  }
  for (const BufferRef& output : plan.outputs) use(output, time);
  return result;
}

class GpuProgram final : public Program {
 public:
  GpuProgram(Device& device, Plan plan)
      : kind_(device.traits().kind), plan_(std::move(plan)), executable_(device.load(plan_)) {}

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           Run& run) const override {
    run.check();
    Status status;
    std::vector<void*> targets(outputs.begin(), outputs.end());
    if (plan_.status) targets.push_back(&status);
    std::vector<double> milliseconds(run.profile != nullptr ? plan_.steps.size() : 0);
    executable_->run(inputs, targets, milliseconds);
    if (status.fault != 0) throw plan_.faults[status.fault - 1](status.number);

    for (size_t index = 0; index < milliseconds.size(); ++index) {
      const StepTime& label = plan_.steps[index].label;
      run.profile->push_back({label.name, label.op, kind_, milliseconds[index], label.flops});
    }
  }

  bool is_resident() const override { return true; }

 private:
  std::string kind_;
  Plan plan_;
  std::unique_ptr<Executable> executable_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Device& device, Precision precision) : device_(device), precision_(precision) {}

  Graph prepare(const Graph& graph) override {
    return merge_products(keep_blocks(graph, cpu::evaluate), cpu::evaluate);
  }

  bool claims(const Graph& graph, const Node& node) const override {
    const LoweringRow* lowering = find_lowering(node.op);
    if (lowering == nullptr || names_denormal(graph, node)) return false;
    int bindings = 1;  // The status.
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == no_value || node.op.is_parameter(index)) continue;
      if (!is_representable(graph.values[node.inputs[index]])) return false;
      ++bindings;
    }
    for (const ValueId output : node.outputs) {
      if (!is_representable(graph.values[output])) return false;
      ++bindings;
    }
    // Each part of a concatenation has a kernel to itself.
    const bool fits = bindings <= device_.traits().most_bindings || node.op.is<op::Concat>();
    return fits && lowering->supports({graph, node, device_.traits()});
  }

  std::unique_ptr<Program> compile(const Graph& graph) override {
    std::erase_if(uploads_, [](const auto& entry) { return entry.second.expired(); });
    Plan plan;
    Planner planner(device_, precision_ == Precision::half, plan);
    lower_graph(graph, planner, plan);
    place_buffers(plan);
    return std::make_unique<GpuProgram>(device_, std::move(plan));
  }

 private:
  // A literal's address and length, and the type and order in which it is stored. The plans that
  // keep the memory also keep the literal, so no other can come to have that address.
  using UploadKey = std::tuple<const void*, int64_t, DType, int64_t>;

  void place_buffers(Plan& plan) {
    std::vector<Buffer*> in_arena;
    std::vector<Lifetime> blocks;
    for (const auto& [buffer, lifetime] : lifetimes(plan)) {
      if (buffer->literal.allocated()) {
        buffer->memory = upload(*buffer);
      } else if (!buffer->memory) {
        in_arena.push_back(buffer);
        blocks.push_back(lifetime);
      }
    }
    const ArenaLayout layout = plan_arena(blocks, device_.traits().alignment);
    for (size_t index = 0; index < blocks.size(); ++index) {
      in_arena[index]->offset = layout.offsets[index];
    }
    plan.arena_bytes = std::max<size_t>(layout.bytes, 16);
  }

  std::shared_ptr<const Memory> upload(const Buffer& buffer) {
    const int64_t rows = buffer.transposed_rows;
    std::weak_ptr<const Memory>& known =
        uploads_[{buffer.literal.data(), buffer.count, buffer.dtype, rows}];
    if (std::shared_ptr<const Memory> memory = known.lock()) return memory;

    Tensor tensor = buffer.literal;
    if (rows > 0) tensor = tensor.view({buffer.count / rows, rows}, {1, buffer.count / rows});
    if (tensor.dtype() != buffer.dtype) tensor = tensor.cast(buffer.dtype);
    tensor = tensor.contiguous();
    std::shared_ptr<const Memory> memory = device_.upload(
        {static_cast<const std::byte*>(tensor.data()), buffer.bytes()}, buffer.padded_bytes());
    known = memory;
    return memory;
  }

  Device& device_;
  Precision precision_;
  std::map<UploadKey, std::weak_ptr<const Memory>> uploads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Device& device, Precision precision) {
  return std::make_unique<GpuBackend>(device, precision);
}

}  // namespace forerun::gpu
