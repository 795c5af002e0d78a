// A bound graph as a GPU runs it: buffers, and the steps that read and write them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/sizes.h"
#include "forerun/error.h"
#include "forerun/step_time.h"
#include "forerun/tensor.h"

namespace forerun::gpu {

class Memory;
class Routine;

// Contiguous elements on the device: a literal or a cache in memory of its own, or a block of the
// arena.
struct Buffer {
  DType dtype = DType::float32;  // As stored, which may be narrower than the graph has it.
  int64_t count = 0;
  Tensor literal;
  // Above 0, the literal is a matrix of so many rows, and is stored transposed.
  int64_t transposed_rows = 0;

  std::shared_ptr<const Memory> memory;  // Null in the arena.
  size_t offset = 0;

  size_t bytes() const { return static_cast<size_t>(count) * size_of(dtype); }
  // Kernels read whole words, so each buffer has room for a last one.
  size_t padded_bytes() const { return round_up(static_cast<int64_t>(bytes()), 16); }
};
using BufferRef = std::shared_ptr<Buffer>;

// A buffer as one step sees it. Code calls binding i `bi`, an array of `type`.
struct Binding {
  BufferRef buffer;
  std::string_view type;
  bool writes = false;
};

// One launch of a generated kernel, or one call of a vendor's routine.
struct Step {
  std::vector<Binding> bindings;
  // Source text in the dialect of prelude.h: the group's shared arrays, then functions up to
  // `main`.
  std::string shared;
  std::string code;
  std::vector<int32_t> uniforms;  // Code sees them as `ivec4 u[]`.
  int threads = 0;                // In a group.
  int64_t groups = 0;
  bool takes_a_core = false;  // Whether a group may have all the registers of a core.

  std::shared_ptr<const Routine> routine;
  StepTime label;
};

// Words the error that a kernel has met, given the number at fault.
using Fault = std::function<Error(int64_t)>;

struct Status {
  int32_t fault = 0;  // Which of the plan's was met first, counted from 1.
  int32_t padding = 0;
  int64_t number = 0;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<BufferRef> inputs;
  // The graph's outputs, and then `status` if there is one.
  std::vector<BufferRef> outputs;
  // Holds a `Status`.
  BufferRef status;
  std::vector<Fault> faults;
  size_t arena_bytes = 0;
};

}  // namespace forerun::gpu
