// Where the rows of a matrix product lie in memory. One description serves dense layers and every
// kind of convolution, in any number type, with no im2col buffer and no table of pointers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/threads/workers.h"
#include "core/window.h"

namespace forerun::kernels {

// One run of `GemmIndexing::depth` elements in each row of A, and the rows of B that it multiplies.
struct Segment {
  int64_t a = 0;  // From the start of the row.
  int64_t b = 0;  // The first row of B.
};

// Rows are numbered over up to four axes. All offsets count elements.
struct GemmIndexing {
  struct Axis {
    int64_t extent = 1;
    int64_t a_stride = 0;
    int64_t c_stride = 0;
  };

  std::array<Axis, 4> axes;
  int64_t c_offset = 0;
  std::vector<Segment> segments;
  int64_t depth = 0;

  // A plain matrix whose rows are `a_stride` apart, with a result whose rows are `c_stride` apart.
  static GemmIndexing dense(int64_t rows, int64_t depth, int64_t a_stride, int64_t c_stride);

  int64_t rows() const { return axes[0].extent * axes[1].extent * axes[2].extent * axes[3].extent; }
  int64_t total_depth() const { return depth * std::ssize(segments); }

  // Writes where each of `count` rows from `first` on starts in A and in C.
  void locate(int64_t first, int64_t count, int64_t* a_rows, int64_t* c_rows) const;
};

// A convolution as products over its input, which is first surrounded by padding if it needs any.
struct ImplicitGemm {
  struct Channels {
    int64_t inputs;
    int64_t group_inputs;  // B has this many rows for each tap.
    int64_t outputs;
    int64_t pitch = outputs;  // From one pixel of the result to the next.
  };

  enum class Taps : uint8_t {
    all,
    reaching,   // Those that read only padding are left out.
    by_region,  // The same for each region of the result, as phases, where that saves enough.
  };

  static ImplicitGemm forward(const WindowGeometry& window, int64_t batch, Channels channels,
                              Taps taps);
  // How many taps the outputs of one picture take that way.
  static double terms_by_region(const WindowGeometry& window);
  // One product for each phase of the stride, with only the taps that reach it.
  static ImplicitGemm transposed(const WindowGeometry& window, int64_t batch, Channels channels);

  bool is_padded() const { return inner != outer; }
  int64_t padded_count() const;
  // Copies the input into the middle of `padded`, and sets every other byte to `fill`.
  void pad(const void* input, void* padded, size_t element_size, uint8_t fill,
           Workers workers) const;

  std::vector<GemmIndexing> phases;
  int64_t batch = 0;
  int64_t channels = 0;
  // By spatial axis: the extent of the input, that with padding, and the padding before it.
  std::array<int64_t, 3> inner{}, outer{}, before{};
};

}  // namespace forerun::kernels
