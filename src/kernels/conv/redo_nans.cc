#include "kernels/conv/redo_nans.h"

#include <cmath>

#include "kernels/conv/window_taps.h"
#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/conv/redo_nans.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

bool has_nan(const float* x, int64_t count) {
  for (int64_t at = 0; at < count; at += lanes) {
    const Vector value = load_some(x + at, std::min(lanes, count - at));
    if (!hn::AllTrue(floats, value == value)) return true;  // NOLINT(misc-redundant-expression)
  }
  return false;
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void redo_nans(const WindowGeometry& window, int64_t batch, int64_t inputs, int64_t outputs,
               const GemmOperands& operands, Workers workers) {
  const int64_t pixels = window.output_pixels();
  const auto redo = [&](int64_t at) {
    const int64_t pixel = at / outputs, output = at % outputs;
    const float* picture = operands.a + pixel / pixels * window.input_pixels() * inputs;
    float sum = operands.bias != nullptr ? operands.bias[output] : 0;
    for_each_tap(window, output_position(window, pixel), [&](int64_t tap, int64_t source) {
      const float* weights = operands.b + tap * inputs * outputs + output;
      for (int64_t c = 0; c < inputs; ++c)
        sum += picture[source * inputs + c] * weights[c * outputs];
      return !std::isnan(sum);
    });
    operands.c[at] = sum;
    activate(operands.activation, operands.c + at, 1, 1, 1);
  };
  workers.for_ranges(batch * pixels * outputs, 1, [&](int64_t begin, int64_t end, int /*part*/) {
    if (!FORERUN_DISPATCH(has_nan)(operands.c + begin, end - begin)) return;
    for (; begin < end; ++begin) {
      if (std::isnan(operands.c[begin])) redo(begin);
    }
  });
}

}  // namespace forerun::kernels
#endif
