// What the function that turns one node into CPU steps is given.
//
//   void lower(const op::Softmax& op, Lowering& node) {
//     const Buffer x = node.input(0), y = node.output(0);
//     const int64_t rows = ...;
//     node.emit([=](const Frame& frame) { kernels::softmax(frame.at<float>(x), ...); });
//   }
//
// All that follows from shapes is worked out here, once. A step allocates nothing.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "core/fail.h"
#include "core/numbers.h"
#include "core/threads/workers.h"
#include "graph/graph.h"

namespace forerun::cpu {

// Contiguous memory whose address is known only during a run. The default one is null.
struct Buffer {
  int32_t index = 0;
  explicit operator bool() const { return index != 0; }
};

// Where a buffer lies: in the arena, in an input or an output of the run, or at a fixed address.
struct Placement {
  size_t region = 0;
  uintptr_t offset = 0;
};

// The memory and the threads of one run.
struct Frame {
  const Placement* placements;
  const uintptr_t* regions;
  Workers workers;

  template <class T = void>
  T* at(Buffer buffer) const {
    const Placement& place = placements[buffer.index];
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(regions[place.region] + place.offset);
  }
};

class Compiler;
class WeightMemory;

// A node of a bound graph. It is lowered only if one of its results has elements.
class Lowering {
 public:
  Lowering(Compiler& compiler, const Graph& graph, const Node& node)
      : compiler_(compiler), graph_(graph), node_(node) {}

  size_t input_count() const { return node_.inputs.size(); }
  bool has_input(size_t index) const { return node_.input(index) != no_value; }
  DType input_dtype(size_t index) const { return graph_.type(node_.inputs[index]).dtype; }
  const Shape& input_shape(size_t index) const { return *graph_.type(node_.inputs[index]).shape; }
  DType output_dtype(size_t index = 0) const { return graph_.type(node_.outputs[index]).dtype; }
  const Shape& output_shape(size_t index = 0) const {
    return *graph_.type(node_.outputs[index]).shape;
  }
  // The operand's value if it is a literal, as every parameter is. Otherwise null.
  const Tensor* literal(size_t index) const;
  Ints integers(size_t index) const { return to_integers(*literal(index)); }
  // The op that computes an operand, if it is a T.
  template <class T>
  const T* producer(size_t index) const {
    const int32_t at = has_input(index) ? graph_.values[node_.inputs[index]].producer : -1;
    return at >= 0 ? graph_.nodes[at].op.as<T>() : nullptr;
  }
  // Refuses the node unless operand 0 has this type.
  void require(DType dtype) const;

  // The memory of an operand, which is null if it is left out. It is aligned to its element size
  // only, and nothing past its end may be read.
  Buffer input(size_t index);
  Buffer output(size_t index = 0);
  // Whether anything reads a result. One that nothing reads need not be written.
  bool is_used(size_t output_index) const;
  // Memory on a cache line that lives for the steps of this node.
  Buffer scratch(size_t bytes);
  // The same, one for each thread. It is the same memory in every node, so it stays in the cache of
  // that thread's core.
  std::vector<Buffer> thread_scratch(size_t bytes);
  // Memory from outside the run, which the program keeps alive.
  Buffer keep(std::shared_ptr<const void> memory);
  // Where forms of the weights go that all of the model's plans share.
  WeightMemory& weight_memory();

  // Makes result 0 a view of an operand, from `byte_offset` on. It needs no step then.
  void alias(size_t input_index, size_t byte_offset = 0);
  // Gives result 0 the memory of an operand if that has the same size and nothing reads it later.
  // Call it before `output`. The step must then be right with the two at one address.
  bool overwrite(size_t input_index);
  // Has the producer of an operand write it straight into result 0 at `byte_offset`, if that can be
  // arranged. If not, the step must copy it.
  bool embed(size_t input_index, size_t byte_offset);

  // For a step that can write the rows of result 0, along its last axis, at any pitch: gives that
  // pitch, in elements. A result that is only concatenated along the axis gets its place in that.
  int64_t output_pitch();
  // Whether an operand lies in result 0 in that way.
  bool is_in_place(size_t input_index) const;

  // The threads that the steps will have, by which to size scratch memory.
  Workers workers() const;

  // Adds a step. `label` replaces the op's name in profiles. A step may throw, but not from a part
  // that it gave to the workers.
  void emit(std::function<void(const Frame&)> run, double flops = 0, std::string_view label = {});

 private:
  Compiler& compiler_;
  const Graph& graph_;
  const Node& node_;
};

}  // namespace forerun::cpu
