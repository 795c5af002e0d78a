// A tensor that stays in the memory of a CUDA device. See `Model::run_on_gpu`.
#pragma once

#include <memory>

#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun {

struct GpuTensor {
  DType dtype = DType::float32;
  Shape shape;
  void* data = nullptr;  // The elements, in row-major order with no gaps.
  int device = 0;        // The number in "cuda:0".
  // Keeps an output's memory, which is given up in the order of the legacy default stream.
  std::shared_ptr<void> owner;
};

}  // namespace forerun
