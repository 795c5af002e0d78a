#include "backends/cpu/compiler.h"

#include <algorithm>

#include "backends/arena_planner.h"
#include "backends/cpu/lowerings.h"
#include "graph/ops/movement.h"
#include "kernels/movement/copy.h"
#include "platform/memory.h"

namespace forerun::cpu {
namespace {

void check_memory(size_t bytes, const Resources& resources) {
  if (const size_t limit = memory_allowed(bytes, resources.memory_limit); bytes > limit) {
    fail(Error::Kind::limit, "the run needs {} bytes of memory, and the memory limit is {}", bytes,
         limit);
  }
}

}  // namespace

Compiler::Compiler(const Graph& graph, Resources& resources)
    : graph_(graph),
      program_(std::make_unique<CpuProgram>(resources)),
      blocks_{Block{.placement = {CpuProgram::absolute}}},  // The null buffer.
      buffers_(graph.values.size()),
      last_reader_(graph.values.size(), -1),
      reads_(graph.use_counts()),
      is_in_place_(graph.values.size()) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input != no_value) last_reader_[input] = index;
    }
  }
  for (const ValueId output : graph.outputs) {
    last_reader_[output] = static_cast<int>(graph.nodes.size());
  }
  size_t region = CpuProgram::first_input;
  for (const ValueId input : graph.inputs) {
    buffers_[input] = add_block({graph.type(input).byte_count(), {region++}});
  }
}

std::unique_ptr<Program> Compiler::compile() && {
  for (const Node& node : graph_.nodes) {
    try {
      size_t bytes = 0;
      for (const ValueId output : node.outputs)
        bytes = std::max(bytes, graph_.type(output).byte_count());
      // A lowering may fill tables as long as the result's axes.
      check_memory(bytes, program_->resources);
      if (bytes > 0) {
        Lowering lowering(*this, graph_, node);
        lower(node.op, lowering);
      }
    } catch (const Error& error) {
      throw node.blame(error);
    }
    ++current_;
  }
  place_outputs();
  place_blocks();
  program_->grain.start(estimate_cost(), program_->resources.workers.count());
  return std::move(program_);
}

// In the unit of `Workers`.
double Compiler::estimate_cost() const {
  double cost = 0;
  for (const Step& step : program_->steps) cost += step.flops / 16;
  for (const Block& block : blocks_) {
    if (block.placement.region != CpuProgram::absolute)
      cost += static_cast<double>(block.bytes) / 4;
  }
  return cost;
}

Buffer Compiler::add_block(const Block& block) {
  blocks_.push_back(block);
  return {static_cast<int32_t>(blocks_.size() - 1)};
}

Buffer Compiler::buffer_of(ValueId value) {
  if (value == no_value) return {};
  if (buffers_[value]) return buffers_[value];
  const ValueInfo& info = graph_.values[value];
  Block block{.bytes = info.type.byte_count(),
              .first = current_,
              .last = std::max(current_, last_reader_[value])};
  if (info.literal.allocated()) {
    program_->literals.push_back(info.literal);
    block.placement = {CpuProgram::absolute, reinterpret_cast<uintptr_t>(info.literal.data())};
  }
  return buffers_[value] = add_block(block);
}

int32_t Compiler::root_of(Buffer buffer) const {
  int32_t index = buffer.index;
  while (blocks_[index].parent != 0) index = blocks_[index].parent;
  return index;
}

bool Compiler::is_movable(Buffer buffer) const {
  const Block& root = blocks_[root_of(buffer)];
  return root.placement.region == CpuProgram::arena && root.bytes == blocks_[buffer.index].bytes;
}

void Compiler::nest(Buffer inner, Buffer outer, size_t offset) {
  // Attaching straight to the root keeps the trees shallow along a chain of in-place steps.
  int32_t root = outer.index;
  for (; blocks_[root].parent != 0; root = blocks_[root].parent) {
    offset += blocks_[root].placement.offset;
  }
  Block& block = blocks_[root_of(inner)];
  block.parent = root;
  block.placement.offset = offset;
  blocks_[root].first = std::min(blocks_[root].first, block.first);
  blocks_[root].last = std::max(blocks_[root].last, block.last);
}

// An output is computed in the caller's memory if it can be, and copied there if not.
void Compiler::place_outputs() {
  size_t region = CpuProgram::first_input + graph_.inputs.size();
  for (const ValueId output : graph_.outputs) {
    const size_t bytes = graph_.type(output).byte_count();
    const Buffer from = buffer_of(output);
    const Buffer to = add_block({bytes, {region++}});
    if (is_movable(from)) {
      nest(from, to, 0);
    } else if (bytes > 0) {
      const auto copy = [=](const Frame& frame) {
        kernels::copy_bytes(frame.at(from), frame.at(to), bytes, frame.workers);
      };
      program_->steps.push_back({copy, nullptr, "Copy"});
    }
  }
}

void Compiler::place_blocks() {
  std::vector<Lifetime> lifetimes(blocks_.size());
  for (size_t index = 0; index < blocks_.size(); ++index) {
    const Block& block = blocks_[index];
    if (block.parent == 0 && block.placement.region == CpuProgram::arena) {
      lifetimes[index] = {block.bytes, block.first, block.last};
    }
  }
  const ArenaLayout layout = plan_arena(lifetimes, cache_line);
  program_->arena_bytes = round_up(static_cast<int64_t>(layout.bytes), cache_line);

  auto needed = static_cast<int64_t>(layout.bytes);
  for (const ValueId output : graph_.outputs) {
    needed = checked_add(needed, static_cast<int64_t>(graph_.type(output).byte_count()));
  }
  check_memory(static_cast<size_t>(needed), program_->resources);

  for (size_t index = 0; index < blocks_.size(); ++index) {
    size_t root = index;
    uintptr_t offset = blocks_[index].placement.offset;
    while (blocks_[root].parent != 0) {
      root = blocks_[root].parent;
      offset += blocks_[root].placement.offset;
    }
    program_->placements.push_back({blocks_[root].placement.region, offset + layout.offsets[root]});
  }
}

const Tensor* Lowering::literal(size_t index) const {
  if (!has_input(index)) return nullptr;
  const Tensor& tensor = graph_.values[node_.inputs[index]].literal;
  return tensor.allocated() ? &tensor : nullptr;
}

void Lowering::require(DType dtype) const {
  if (input_dtype(0) != dtype) {
    unsupported("{} is computed in {} only, and the operand is {}", node_.op.name(), dtype,
                input_dtype(0));
  }
}

Buffer Lowering::input(size_t index) { return compiler_.buffer_of(node_.input(index)); }

Buffer Lowering::output(size_t index) { return compiler_.buffer_of(node_.outputs[index]); }

bool Lowering::is_used(size_t output_index) const {
  return compiler_.last_reader_[node_.outputs[output_index]] >= 0;
}

Buffer Lowering::scratch(size_t bytes) {
  return compiler_.add_block(
      {.bytes = bytes, .first = compiler_.current_, .last = compiler_.current_});
}

Buffer Lowering::keep(std::shared_ptr<const void> memory) {
  const auto address = reinterpret_cast<uintptr_t>(memory.get());
  compiler_.program_->kept.push_back(std::move(memory));
  return compiler_.add_block({.placement = {CpuProgram::absolute, address}});
}

WeightMemory& Lowering::weight_memory() { return compiler_.program_->resources.weights; }

std::vector<Buffer> Lowering::thread_scratch(size_t bytes) {
  // The processor reads ahead past the end of a block, and must not take the next thread's lines.
  constexpr size_t gap = 8192;
  bytes += bytes > 0 && workers().count() > 1 ? gap : 0;
  std::vector<Buffer>& buffers = compiler_.thread_scratch_;
  while (std::ssize(buffers) < workers().count()) buffers.push_back(scratch(bytes));
  for (const Buffer buffer : buffers) {
    auto& block = compiler_.blocks_[buffer.index];
    block.bytes = std::max(block.bytes, bytes);
    block.last = compiler_.current_;
  }
  return buffers;
}

void Lowering::alias(size_t input_index, size_t byte_offset) {
  const Buffer viewed = input(input_index);
  compiler_.nest(output(), viewed, byte_offset);
}

bool Lowering::overwrite(size_t input_index) {
  const Buffer buffer = input(input_index);
  const int32_t root = compiler_.root_of(buffer);
  if (!compiler_.is_movable(buffer) || compiler_.blocks_[root].last > compiler_.current_ ||
      compiler_.blocks_[root].bytes != graph_.type(node_.outputs[0]).byte_count()) {
    return false;
  }
  for (size_t other = 0; other < input_count(); ++other) {
    const Buffer known = has_input(other) ? compiler_.buffers_[node_.inputs[other]] : Buffer();
    if (other != input_index && compiler_.root_of(known) == root) return false;
  }
  alias(input_index);
  return true;
}

bool Lowering::embed(size_t input_index, size_t byte_offset) {
  const Buffer part = input(input_index), whole = output();
  if (!compiler_.is_movable(part) || compiler_.root_of(part) == compiler_.root_of(whole)) {
    return false;
  }
  compiler_.nest(part, whole, byte_offset);
  return true;
}

int64_t Lowering::output_pitch() {
  const ValueId value = node_.outputs[0];
  const int64_t width = output_shape().back();
  const int reader = compiler_.last_reader_[value];
  if (compiler_.reads_[value] != 1 || reader >= std::ssize(graph_.nodes) ||
      !graph_.nodes[reader].op.is<op::Concat>()) {
    return width;
  }
  const Node& concat = graph_.nodes[reader];
  const int64_t pitch = graph_.type(concat.outputs[0]).extent(-1);
  if (pitch == width) return width;
  size_t offset = 0;
  for (size_t part = 0; concat.inputs[part] != value; ++part)
    offset += graph_.type(concat.inputs[part]).extent(-1) * size_of(output_dtype());
  const Buffer own = output(), whole = compiler_.buffer_of(concat.outputs[0]);
  compiler_.nest(own, whole, offset);
  compiler_.is_in_place_[value] = true;
  return pitch;
}

bool Lowering::is_in_place(size_t input_index) const {
  return compiler_.is_in_place_[node_.inputs[input_index]];
}

Workers Lowering::workers() const { return compiler_.program_->resources.workers; }

void Lowering::emit(std::function<void(const Frame&)> run, double flops, std::string_view label) {
  compiler_.program_->steps.push_back(
      {std::move(run), node_.layer, std::string(label.empty() ? node_.op.name() : label), flops});
}

}  // namespace forerun::cpu
