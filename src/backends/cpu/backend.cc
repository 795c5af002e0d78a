#include "backends/cpu/backend.h"

#include <algorithm>

#include "backends/cpu/compiler.h"
#include "backends/cpu/integer/passes.h"
#include "backends/cpu/language/compressed_weights.h"
#include "backends/cpu/passes/conv_chain.h"
#include "backends/cpu/passes/fuse_variances.h"
#include "backends/cpu/passes/keep_planes.h"
#include "backends/cpu/passes/merge_pixels.h"
#include "backends/cpu/passes/slice_batch.h"
#include "backends/cpu/sliced_program.h"
#include "backends/denormals.h"
#include "graph/ops/elementwise.h"
#include "kernels/elementwise/block.h"
#include "platform/file_pages.h"

namespace forerun::cpu {
namespace {

// A program of a model that means its denormals.
class DenormalProgram final : public Program {
 public:
  explicit DenormalProgram(std::unique_ptr<Program> program) : program_(std::move(program)) {}

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           Run& run) const override {
    const DenormalMode mode(DenormalMode::keep);
    program_->run(inputs, outputs, run);
  }

 private:
  std::unique_ptr<Program> program_;
};

std::unique_ptr<Program> compile_whole(const Graph& bound, Resources& resources) {
  std::optional<Graph> changed = tune_integers(bound, resources.workers);
  for (const auto pass : {keep_planes, fuse_variances}) {
    if (std::optional<Graph> next = pass(changed ? *changed : bound, evaluate))
      changed = std::move(next);
  }
  const Graph& graph = changed ? *changed : bound;
  const auto is_conv = [](const Node& node) { return node.op.is<op::Conv>(); };
  if (std::count_if(graph.nodes.begin(), graph.nodes.end(), is_conv) < 2)
    return Compiler(graph, resources).compile();
  return Compiler(chain_convolutions(graph, resources.workers), resources).compile();
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Workers workers, size_t memory_limit, Precision precision)
      : resources_{workers, memory_limit}, precision_(precision) {}

  Graph prepare(const Graph& graph) override {
    for (const ValueInfo& value : graph.values) {
      if (value.literal.allocated()) resources_.weights.expect(value.literal.byte_count());
    }
    Graph prepared = compress_weights(graph, resources_.weights, resources_.workers, precision_);
    prepared = use_integers(prepared, resources_.weights);
    prepared = merge_pixels(std::move(prepared), evaluate);
    return pack_weights(prepared, resources_.weights, resources_.workers, precision_);
  }

  bool claims(const Graph& /*graph*/, const Node& /*node*/) const override { return true; }

  std::unique_ptr<Program> compile(const Graph& bound) override {
    std::unique_ptr<Program> program = compile_sliced(bound);
    if (!program) program = compile_whole(bound, resources_);
    const auto means_denormal = [&](const Node& node) { return names_denormal(bound, node); };
    if (std::none_of(bound.nodes.begin(), bound.nodes.end(), means_denormal)) return program;
    return std::make_unique<DenormalProgram>(std::move(program));
  }

 private:
  // Null where the batch is best run whole. The size of a slice decides the order of some sums, and
  // so must not depend on the threads.
  std::unique_ptr<Program> compile_sliced(const Graph& bound) {
    const int64_t batch = batch_of(bound), samples = best_slice(bound);
    if (samples == batch) return nullptr;
    const std::optional<Graph> whole = slice_batch(bound, samples, evaluate);
    const std::optional<Graph> rest = whole && batch % samples != 0
                                          ? slice_batch(bound, batch % samples, evaluate)
                                          : std::nullopt;
    if (!whole || (!rest && batch % samples != 0)) return nullptr;
    // Threads that take whole slices never wait for one another but at the end, where few may idle.
    // Each has working memory of its own, which a stated limit does not allow for.
    const int64_t count = divide_up(batch, samples), threads = resources_.workers.count();
    const bool is_parallel =
        threads > 1 && resources_.memory_limit == 0 && 5 * count >= 4 * round_up(count, threads);
    Resources& resources = is_parallel ? lone_resources_ : resources_;
    return make_sliced_program(bound,
                               {batch, samples, compile_whole(*whole, resources),
                                rest ? compile_whole(*rest, resources) : nullptr, is_parallel},
                               resources_.workers);
  }

  Resources resources_;
  Resources lone_resources_;  // For programs of one thread.
  Precision precision_;
};

// A lone function of small float arrays, vectors along their last axis and numbers, such as folding
// batch normalisations makes by the hundred, needs no program. Gives nothing for any other graph.
Tensor evaluate_directly(const Graph& graph) {
  constexpr int64_t most_elements = 16 << 10;
  const auto* map = graph.nodes.size() == 1 ? graph.nodes[0].op.as<op::Map>() : nullptr;
  if (map == nullptr || graph.outputs != graph.nodes[0].outputs) return {};
  const Type& type = graph.type(graph.outputs[0]);
  const int64_t count = type.shape->count();
  const kernels::BlockKernel kernel = kernels::vector_kernel(map->function.kind, DType::float32);
  if (kernel == nullptr || type.dtype != DType::float32 || count == 0 || count > most_elements)
    return {};
  const int64_t columns = count == 1 ? 1 : type.shape->back();
  const auto row_bytes = static_cast<int64_t>(columns * sizeof(float));
  kernels::Block block{{}, nullptr, row_bytes, count / columns, columns, map->function};
  for (int index = 0; index < map->function.arity(); ++index) {
    const Tensor& operand = graph.values[graph.nodes[0].inputs[index]].literal;
    const bool is_whole = operand.count() == count, is_number = operand.count() == 1;
    if (operand.dtype() != DType::float32 || !(is_whole || is_number || operand.rank() == 1))
      return {};
    block.sources[index] = {static_cast<const std::byte*>(operand.data()), is_whole ? row_bytes : 0,
                            is_number};
  }
  Tensor result(type.dtype, *type.shape);
  block.result = static_cast<std::byte*>(result.data());
  kernel(block);
  return result;
}

}  // namespace

std::unique_ptr<Backend> make_backend(Workers workers, size_t memory_limit, Precision precision) {
  return std::make_unique<CpuBackend>(workers, memory_limit, precision);
}

std::vector<Tensor> evaluate(const Graph& graph) {
  const DenormalMode mode(DenormalMode::keep);
  if (const Tensor result = evaluate_directly(graph); result.allocated()) return {result};
  CpuBackend backend(Workers(1), /*memory_limit=*/0, Precision::f32);
  const std::unique_ptr<Program> program = backend.compile(graph);
  std::vector<Tensor> results;
  std::vector<void*> addresses;
  for (const ValueId output : graph.outputs) {
    const Type& type = graph.type(output);
    addresses.push_back(results.emplace_back(type.dtype, *type.shape).data());
  }
  Run run;
  program->run({}, addresses, run);
  for (const ValueInfo& value : graph.values) FilePages::release(value.literal);
  return results;
}

}  // namespace forerun::cpu
