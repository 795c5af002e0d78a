#include "gpu/watched_device.h"

#include <cmath>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "graph/rewrite.h"
#include "passes/fold_constants.h"
#include "passes/pipeline.h"
#include "runtime/gpus.h"

namespace forerun::testing {

std::string gpu_name() { return test_options().device == "cpu" ? "gl" : test_options().device; }

WatchedDevice::WatchedDevice(Precision precision)
    : real_(open_gpu(gpu_name())), backend_(gpu::make_backend(*this, precision)) {
  limits = real_.traits();
}

std::vector<Tensor> WatchedDevice::run(const Graph& graph, const std::vector<Tensor>& inputs) {
  Builder builder(cpu::evaluate);
  Values ports;
  std::vector<const void*> from;
  for (const Tensor& input : inputs) {
    ports.push_back(builder.input(Type::of(input)));
    from.push_back(input.data());
  }
  Graph bound = builder.finish(ports, inline_graph(builder, graph, ports));
  bound = backend_->prepare(passes::optimize(bound, cpu::evaluate));
  bound = passes::fold_constants(bound, cpu::evaluate);
  bound = passes::specialize(bound, cpu::evaluate);
  for (const Node& node : bound.nodes) {
    if (!backend_->claims(bound, node)) unsupported("the GPU leaves a {}", node.op.name());
  }
  std::vector<Tensor> outputs;
  std::vector<void*> to;
  for (const ValueId output : bound.outputs) {
    to.push_back(outputs.emplace_back(bound.type(output).dtype, *bound.type(output).shape).data());
  }
  Run context;
  backend_->compile(bound)->run(from, to, context);
  return outputs;
}

void WatchedDevice::check(const std::vector<Tensor>& inputs, const Build& build, double tolerance) {
  const Graph graph = build_graph_for(inputs, build);
  const std::vector<Tensor> expected = LoadedGraph(graph, {}).run(inputs), got = run(graph, inputs);
  for (size_t index = 0; index < got.size(); ++index) {
    EXPECT_TRUE(is_close(got[index], doubles(expected[index]), tolerance)) << "output " << index;
  }
}

std::shared_ptr<const gpu::Memory> WatchedDevice::upload(std::span<const std::byte> bytes,
                                                         size_t size) {
  ++uploads;
  return real_.upload(bytes, size);
}

std::shared_ptr<const gpu::Routine> WatchedDevice::find_routine(const gpu::FusedProduct& product) {
  return real_.find_routine(product);
}

std::unique_ptr<gpu::Executable> WatchedDevice::load(const gpu::Plan& plan) {
  last_plan = plan;
  return real_.load(plan);
}

std::vector<Tensor> random_inputs(const std::vector<Shape>& shapes) {
  Random random(1);
  std::vector<Tensor> inputs;
  for (const Shape& shape : shapes) inputs.push_back(random.tensor(shape));
  return inputs;
}

Graph build_graph_for(const std::vector<Tensor>& inputs, const Build& build) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  return build_graph(types, build);
}

Value weights(Value beside, const Shape& shape) {
  const double bound = 2 / std::sqrt(shape.count(0, shape.rank() - 1));
  Builder& builder = beside.builder();
  return builder.constant(Random(builder.mark()).tensor(shape, DType::float32, -bound, bound));
}

}  // namespace forerun::testing
