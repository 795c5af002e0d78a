// Depthwise convolution of 8-bit images by 8-bit weights.
//
// A vector holds adjacent bytes of a row of the result. The bytes that four taps read for it are
// interleaved, so that one dot product takes four taps of each channel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "core/threads/workers.h"
#include "core/window.h"
#include "kernels/integer/filter.h"
#include "kernels/integer/operands.h"
#include "kernels/integer/strip.h"

namespace forerun::kernels {

// The arithmetic of one layer, whatever the size of its input.
struct DepthwiseLayer {
  // The levels of x and of the result.
  struct Quantized {
    ByChannel<QuantParams> x;
    Rounding result;
  };
  // Or else the levels of each image come at run time, and the result is floats within bounds.
  struct Fitted {
    float lowest, highest;
  };
  using Form = std::variant<Quantized, Fitted>;

  // Null where the numbers are out of the kernels' range. `window` gives the stride and dilation.
  static std::shared_ptr<const DepthwiseLayer> make(const ByteFilter& filter,
                                                    const WindowGeometry& window,
                                                    std::span<const float> bias, const Form& form,
                                                    TakeMemory take);

  int64_t channels;
  Form form;
  // Whether the window is 3 by 3 and can slide down, using each interleaved row for all of its
  // outputs. A quad is then a row of taps, and otherwise any four.
  bool slides;
  bool rounds_late;
  int64_t quads;
  // The vectors of weights for a quad. A dot product of bytes needs a second where the weights have
  // a zero. Without one they have 16 bits: those of the first two taps, and of the others.
  int64_t terms;

  // The channels repeat after `period` bytes of a row: one pixel, or enough of them to fill whole
  // vectors. Each vector of a period has a record, with four vectors in block order for each of:
  // the scale, the bias, the start of the sum, the terms of each quad, and what late rounding
  // takes. In the fitted form the start is still to be multiplied by x's zero. The last vector may
  // overlap the one before.
  int64_t period;
  int64_t record_bytes;
  std::shared_ptr<std::byte> records;
  std::vector<uint8_t> x_zeros;  // For a period and a vector more, where the channels differ.
};

// A layer on inputs of one size, planned once and run any number of times.
class IntegerDepthwise {
 public:
  IntegerDepthwise(std::shared_ptr<const DepthwiseLayer> layer, int64_t images,
                   const WindowGeometry& window, DType x, DType y, Workers workers);

  size_t scratch_bytes() const { return parts_ * part_bytes_; }
  void operator()(const IntegerOperands& memory) const;
  // Some whole rows of the result, as pixels counted over all images, on the calling thread.
  void run_pixels(const IntegerOperands& memory, Interval pixels, int part = 0) const;

  // Some rows of one image of the result.
  struct Job {
    const DepthwiseLayer& layer;
    const Strip& strip;
    // The strip as it is filled for these rows, and the offset in it of each tap of each quad. With
    // no offsets, the image itself.
    const uint8_t* x;
    const int64_t* taps;
    int64_t first_row, rows;
    ZeroLevels x_zeros;
    float x_scale;  // In the fitted form.
    void* y;        // At the first row.
    uint8_t y_flip;
  };

 private:
  std::shared_ptr<const DepthwiseLayer> layer_;
  int64_t images_;
  Strip strip_;
  DType x_, y_;
  std::vector<int64_t> taps_;
  int64_t strip_rows_;  // Of the result.
  int parts_;
  size_t part_bytes_ = 0;
};

void run_depthwise(const IntegerDepthwise::Job& job);

}  // namespace forerun::kernels
