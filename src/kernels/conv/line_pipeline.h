// Runs a chain of 2-D layers a few lines at a time, so that the large tensors between them never
// leave a core's L2 cache. It gives the same bits as one layer at a time, in any number type.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/function_ref.h"
#include "core/window.h"
#include "kernels/conv/picture_lines.h"

namespace forerun::kernels {

class LinePipeline {
 public:
  static constexpr size_t most_stages = 6;

  // How a stage wants the lines that it reads.
  enum class Reading : uint8_t {
    anywhere,    // They lie in a ring.
    in_runs,     // The same, for a window of one line. It stops where a ring wraps.
    end_to_end,  // Those that it reads again are moved to the front.
  };

  struct Stage {
    WindowAxis down;
    int64_t line_bytes;  // Of its result.
    int64_t chunk;       // The most lines that it computes at a time.
    Reading reading;
  };

  // Lines [first, end) of one stage and one picture.
  struct Job {
    size_t stage;
    int64_t picture, first, end;
    PictureLines x, y;
  };

  LinePipeline(std::vector<Stage> stages, int64_t input_line_bytes);

  size_t scratch_bytes() const { return scratch_bytes_; }
  // Computes lines [begin, end) of the result, counted over all pictures, on the calling thread.
  void operator()(const void* x, void* y, std::byte* scratch, int64_t begin, int64_t end,
                  FunctionRef<void(const Job&)> compute) const;

 private:
  class Run;

  std::vector<Stage> stages_;
  int64_t input_line_bytes_;
  // By stage: the lines of its result that are held, and where they lie in the scratch memory.
  std::array<int64_t, most_stages> held_{}, offsets_{};
  size_t scratch_bytes_ = 0;
};

}  // namespace forerun::kernels
