// Tensors as text, the way NumPy's `print` shows them.
#pragma once

#include <iosfwd>
#include <string>

#include "forerun/export.h"
#include "forerun/tensor.h"

namespace forerun {

// Of more than 1000 elements, only three at each end of an axis are shown.
FORERUN_API std::string to_string(const Tensor& tensor);
FORERUN_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace forerun
