// The element-wise engine: a formula of functions and casts over operands with any strides.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/function.h"
#include "core/threads/workers.h"
#include "forerun/shape.h"
#include "kernels/elementwise/block.h"
#include "kernels/elementwise/block_program.h"

namespace forerun::kernels {

// A pass over memory that is planned once and run any number of times. Neither allocates.
//
// The axes are put in the result's storage order and joined where they can be. The last two are cut
// into tiles, and the whole formula runs on one tile, in the L1 cache, before the next. An operand
// that the block kernels cannot read where it lies is copied into a dense tile first.
class Elementwise {
 public:
  // An operand, which broadcasts to the result as in NumPy, or the result. Strides count elements.
  struct Array {
    DType dtype;
    const Shape* shape;
    const Strides* strides;
    DType read_as = dtype;  // An operand is cast to this before the formula sees it.
  };

  // The formula's value is cast to the result's type. An empty formula gives the first operand.
  Elementwise(std::span<const Term> formula, std::span<const Array> operands, const Array& result);

  // Each pointer is to the element whose indices are all 0. The result may share memory with an
  // operand only element for element.
  void operator()(const void* const* operands, void* result, Workers workers = Workers()) const;

 private:
  static constexpr int most_arrays = most_formula_operands + 1;

  struct Axis {
    int64_t extent;
    std::array<int64_t, most_arrays> strides;  // In bytes, of each operand and then the result.
  };
  class Tiles;

  const Axis& columns() const { return axes_[0]; }
  const Axis& rows() const { return axes_[1]; }

  void collect_axes(std::span<const Array> operands, const Array& result);
  void join_axes();
  bool choose_rows();
  bool is_flat(int array) const;
  bool flattening_pays() const;
  void plan_tiles(bool transposes);

  BlockProgram program_;
  int arrays_;                              // The operands and the result.
  std::array<int64_t, most_arrays> sizes_;  // Of an element of each.
  std::array<Axis, Shape::max_rank> axes_;  // The innermost first.
  int rank_ = 0;
  bool flat_ = false;    // Whether the kernels see a tile as one long row.
  unsigned staged_ = 0;  // A bit for each array that goes through a dense copy.
  int64_t buffer_bytes_ = 0;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t row_tiles_ = 1;
  int64_t column_tiles_ = 1;
  int64_t tile_count_ = 0;
};

}  // namespace forerun::kernels
