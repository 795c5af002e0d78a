#include "forerun/quantization.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace forerun {

Tensor quantized(const Tensor& real, const TensorInfo& input) {
  if (!input.quantization || !is_integer(input.dtype)) {
    misuse("the input \"{}\" is not quantised", input.name);
  }
  const double count = std::exp2(8.0 * static_cast<double>(size_of(input.dtype)));
  const double lowest = is_unsigned(input.dtype) ? 0 : -count / 2;
  const auto [scale, zero_point] = *input.quantization;
  Tensor levels = real_values(real, {});
  for (double& value : levels.values<double>()) {
    value = std::clamp(std::round(value / scale) + zero_point, lowest, lowest + count - 1);
  }
  return levels.cast(input.dtype);
}

Tensor real_values(const Tensor& tensor, const TensorInfo& info) {
  Tensor values = tensor.cast(DType::float64).contiguous();
  if (tensor.dtype() == DType::float64) values = values.clone();
  if (const auto& given = info.quantization; given && is_integer(tensor.dtype())) {
    for (double& value : values.values<double>())
      value = given->scale * (value - given->zero_point);
  }
  return values;
}

}  // namespace forerun
