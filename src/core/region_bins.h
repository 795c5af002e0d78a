// ROIAlign: each region is divided into bins, and each bin pools a grid of linear samples.
#pragma once

#include <cstdint>
#include <string_view>

namespace forerun {

struct RegionBins {
  static constexpr std::string_view fields = "rows columns samples widens pooling";
  // ONNX takes the largest of the weighted pixels around the samples.
  enum Pooling : uint8_t { average, largest_corner, largest_sample };

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t samples = 0;  // Along each side of a bin. With 0, one for each pixel.
  bool widens = false;  // Whether a region is made at least one pixel wide.
  Pooling pooling = average;
};

}  // namespace forerun
