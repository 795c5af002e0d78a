// Finding out whether, and where, two models disagree.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "forerun/export.h"
#include "forerun/inspect.h"
#include "forerun/model.h"

namespace forerun {

// A tensor of the first model against its partner in the second. Tensors pair up by name or alias,
// and the rest by shape, by nearness and by order. Quantised ones are compared as the real numbers
// that they stand for.
struct Difference {
  // A tensor that has no partner leaves the other empty.
  std::optional<TensorInfo> first;
  std::optional<TensorInfo> second;
  // Whether one has its channels first and the other last.
  bool transposed = false;
  // The largest difference of two elements. It is infinite where the shapes do not agree, or only
  // one of the two is NaN.
  double error = 0;
  // The same, as a share of the first tensor's largest finite magnitude.
  double relative_error = 0;
};

// The inputs of `first`, narrowed to the shapes and number types that `second` takes too.
FORERUN_API std::vector<TensorInfo> common_inputs(const Model& first, const Model& second);

// Runs both models from their first state, and leaves their own as it is. The inputs are those of
// `first`, in its order, and are converted for `second`.
FORERUN_API std::vector<Difference> compare(const Model& first, const Model& second,
                                            std::span<const Tensor> inputs);

struct ModelFile {
  std::filesystem::path path;
  LoadOptions options;
};

struct Divergence {
  LayerInfo layer;
  Difference difference;
};

// The earliest layer of `first` whose output has a namesake in `second`, and a relative error above
// `tolerance` against it.
FORERUN_API std::optional<Divergence> first_divergence(const ModelFile& first,
                                                       const ModelFile& second,
                                                       const std::vector<NamedTensor>& inputs,
                                                       double tolerance);

}  // namespace forerun
