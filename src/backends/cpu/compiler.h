// Turns a bound graph into a CPU program: lowers each node, and gives every value its memory.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/program.h"

namespace forerun::cpu {

class Compiler {
 public:
  Compiler(const Graph& graph, Resources& resources);

  std::unique_ptr<Program> compile() &&;

 private:
  friend class Lowering;

  // Views, in-place results and the parts of a concatenation lie within another block. So blocks
  // form trees, and only a root has memory of its own and a lifetime that counts.
  struct Block {
    size_t bytes = 0;
    Placement placement{CpuProgram::arena};  // In a block with a parent, the offset is within that.
    int32_t parent = 0;
    int first = 0;  // Indices of nodes.
    int last = 0;
  };

  Buffer add_block(const Block& block);
  Buffer buffer_of(ValueId value);
  int32_t root_of(Buffer buffer) const;
  // Whether the buffer is the whole of a root in the arena, which is free to move.
  bool is_movable(Buffer buffer) const;
  // Puts the tree of `inner` into `outer`.
  void nest(Buffer inner, Buffer outer, size_t offset);
  void place_outputs();
  void place_blocks();
  double estimate_cost() const;

  const Graph& graph_;
  std::unique_ptr<CpuProgram> program_;
  std::vector<Block> blocks_;
  std::vector<Buffer> buffers_;    // By value.
  std::vector<int> last_reader_;   // By value: a node's index, the count of nodes, or -1.
  std::vector<int> reads_;         // By value.
  std::vector<bool> is_in_place_;  // By value, as `Lowering::output_pitch` says.
  std::vector<Buffer> thread_scratch_;
  int current_ = 0;
};

}  // namespace forerun::cpu
