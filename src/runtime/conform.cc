#include "runtime/conform.h"

#include <cmath>
#include <limits>

#include "core/fail.h"
#include "core/visit_dtype.h"

namespace forerun {

void check_input_shape(const TensorInfo& input, const Tensor& tensor) {
  if (!tensor.allocated()) misuse(R"(input "{}" is not allocated)", input.name);
  if (!input.shape || input.shape->admits(tensor.shape())) return;
  const bool lacks_batch = input.shape->rank() == tensor.rank() + 1 &&
                           input.shape->slice(1, tensor.rank() + 1).admits(tensor.shape());
  misuse(R"(input "{}" has shape {}, expected {}{})", input.name, tensor.shape(), *input.shape,
         lacks_batch ? "; add a batch axis in front" : "");
}

Tensor convert_input(const TensorInfo& input, const Tensor& tensor) {
  if (is_float(input.dtype)) return tensor.cast(input.dtype);
  // A long double holds every 64-bit integer.
  const auto [lowest, highest] = visit_dtype(input.dtype, []<class T>(T) {
    return std::pair<long double, long double>(std::numeric_limits<T>::min(),
                                               std::numeric_limits<T>::max());
  });
  const Tensor dense = tensor.contiguous();
  visit_dtype(dense.dtype(), [&, low = lowest, high = highest]<class T>(T) {
    for (const T element : dense.values<T>()) {
      const auto number = static_cast<long double>(element);
      const bool whole = !is_float(dtype_of<T>) || std::floor(number) == number;
      if (whole && number >= low && number <= high) continue;
      const std::string hint =
          input.quantization
              ? fmt::format(" (quantised with scale {} and zero point {})",
                            input.quantization->scale, input.quantization->zero_point)
              : "";
      misuse(R"(input "{}" is {} and holds {}, expected {}{})", input.name, dense.dtype(),
             static_cast<double>(number), input.dtype, hint);
    }
  });
  return dense.cast(input.dtype);
}

}  // namespace forerun
