#include "backends/gpu/ops/window.h"

namespace forerun::gpu {

Names window_names(Kernel& kernel, const WindowGeometry& window, bool are_fixed) {
  constexpr std::string_view coordinates[] = {"z", "y", "x"};
  constexpr std::string_view extents[] = {"depth", "height", "width"};
  Names result{{"taps", window.taps()}};
  std::string find_corner, find_tap, is_inside = "true";
  for (int index = 2; index >= 0; --index) {
    const WindowAxis& axis = window[index];
    const Names coordinate{{"at", coordinates[index]}};
    if (axis.input == 1 && axis.output == 1 && axis.taps == 1 && axis.pad_before == 0) {
      result.emplace_back(extents[index], 1);
      find_corner += substitute("int $at = 0; ", coordinate);
      find_tap += substitute("int d$at = 0; ", coordinate);
      continue;
    }
    const Names names = coordinate + Names{{"input", kernel.uniform(axis.input)},
                                           {"output", kernel.extent(axis.output)},
                                           {"pad", kernel.uniform(axis.pad_before)},
                                           {"stride", kernel.uniform(axis.stride)},
                                           {"taps", are_fixed ? std::to_string(axis.taps)
                                                              : kernel.extent(axis.taps)},
                                           {"dilation", kernel.uniform(axis.dilation)}};
    result.emplace_back(extents[index], substitute("$input", names));
    find_corner += substitute("int $at = peel(pixel, $output) * $stride - $pad; ", names);
    find_tap += substitute("int d$at = peel(tap, $taps) * $dilation; ", names);
    is_inside += substitute(" && within($at + d$at, $input)", names);
  }
  return result +
         Names{{"find_corner", find_corner}, {"find_tap", find_tap}, {"tap_is_inside", is_inside}};
}

}  // namespace forerun::gpu
