// How the second factor of a matrix product is stored for the panel kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/sizes.h"
#include "core/threads/workers.h"
#include "forerun/tensor.h"

namespace forerun::kernels {

// B is cut into panels of a few vectors' width. Each is stored by itself as [depth][width], with
// its width filled up with zeros to a whole number of vectors.
//
// Its elements are words of 32 bits, and `depth()` counts those. A word is a float32, or else two
// bfloat16 or four bytes of neighbouring depths, as one instruction multiplies them. The kernel
// that reads it knows which.
//
// A narrow last panel would leave lanes idle, and is folded where the kernels can do that: it is
// stored as [depth / fold][width][fold], and a vector holds several rows of fewer columns. Of only
// a very few columns, each is a panel, which is read lengthwise.
//
// A first layer has too few channels to fold, and folds whole rows of its kernel instead. Each such
// run is filled up with zeros to a multiple of the fold.
class PanelLayout {
 public:
  PanelLayout() = default;
  // Every segment of a product starts and ends on a multiple of `run`. With 0, nothing is folded.
  PanelLayout(int64_t depth, int64_t columns, int64_t run = 0);
  // For products that take every run, in order, each as one segment.
  static PanelLayout of_whole_runs(int64_t depth, int64_t columns, int64_t run);
  // For `multiply_paired`, which is quickest on panels of two vectors. The last may have three.
  static PanelLayout of_pairs(int64_t depth, int64_t columns);
  // For `half_kernels`.
  static PanelLayout of_halves(int64_t depth, int64_t columns, bool may_fold);

  struct Panel {
    int64_t first = 0;  // Its first column. The panel starts at first * depth.
    int64_t columns = 0;
    int64_t width = 0;
    int64_t fold = 1;
  };

  bool is_half() const { return halves_ > 0; }
  bool needs_whole_runs() const { return whole_run_ > 0 && last_.fold > 1; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panels() const { return panels_; }
  Panel panel(int64_t index) const {
    if (index == panels_ - 1) return last_;
    const int64_t width = std::min(width_, last_.first - index * width_);
    return {index * width_, width, width, width == 1 ? last_.fold : 1};
  }
  int64_t widest() const { return std::max(width_, last_.width); }
  int64_t padded_columns() const { return last_.first + last_.width; }
  // The floats that the packed matrix takes.
  int64_t count() const { return depth_ * last_.first + last_depth() * last_.width; }

  // The matrix whose element (k, n) is data[k * depth_stride + n * column_stride] * scales[n].
  struct Source {
    const float* data;
    int64_t depth_stride, column_stride;
    const float* scales = nullptr;
    // The tensor that holds the data. If it lies in a file, its pages are let go as they are read.
    const Tensor* owner = nullptr;
  };
  // With a `room` above the depth, each panel starts as if it had that many rows.
  void pack(const Source& source, float* packed, Workers workers, int64_t room = 0) const;
  void pack(const float* from, int64_t depth_stride, int64_t column_stride, float* packed,
            Workers workers = Workers()) const {
    pack({from, depth_stride, column_stride}, packed, workers);
  }

 private:
  void cut(int64_t run);
  int64_t last_depth() const {
    return needs_whole_runs() ? depth_ / whole_run_ * round_up(whole_run_, last_.fold) : depth_;
  }
  void pack_whole_runs(const Source& source, float* packed) const;
  void pack_halves(const Source& source, Panel one, float* floats, float* packed) const;
  void pack_words(const Source& source, float* packed, Workers workers, int64_t room) const;
  void pack_run(const Source& source, Panel one, int64_t count, float* packed, int64_t room) const;

  int64_t depth_ = 0, columns_ = 0, width_ = 0, panels_ = 0;
  int64_t halves_ = 0;  // The depth of the matrix itself, where it is stored as bfloat16.
  int64_t whole_run_ = 0;
  Panel last_;
};

}  // namespace forerun::kernels
