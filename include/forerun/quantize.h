// Writes a model of any format as a quantised ONNX file.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "forerun/convert.h"
#include "forerun/export.h"
#include "forerun/outputs.h"
#include "forerun/tensor_info.h"

namespace forerun {

enum class QuantizeMode {
  int8,      // Weights, and the tensors that they multiply. It needs samples.
  weights8,  // Weights alone, with a scale for each output channel.
  weights4,  // The weights of dense layers in 4 bits, in blocks of 32, and the others in 8.
};

struct QuantizeOptions : ConvertOptions {
  QuantizeMode mode = QuantizeMode::int8;
  // The most error on the samples that are held back. By default 0.1, and for weights4 0.3.
  std::optional<double> tolerance;
};

// Gives the next batch of samples for a model with these inputs, and nothing at the end. A sample
// is one row of each tensor, or as many rows as the input fixes. In a tensor that has one axis more
// than its input, each row is a whole sample.
using SampleReader = std::function<std::vector<NamedTensor>(const std::vector<TensorInfo>& inputs)>;

struct LayerError {
  std::string name;
  double error = 0;  // Of the model with this layer alone quantised.
};

// An error is the root mean square of an output's change over that of the output, for the output
// that changes most. Without float outputs, it is the share of the elements that change.
struct QuantizeReport : Converted {
  bool written = false;  // False if the error stayed past the tolerance.
  int64_t calibration_samples = 0;
  int64_t held_back_samples = 0;
  std::string calibration;  // The method that did best.
  int64_t quantized_layers = 0;
  std::vector<LayerError> float_layers;  // The worst first.
  double tolerance = 0;
  // These need samples. The first is the error with every layer quantised.
  std::optional<double> error_of_all, error;
  std::optional<double> float_ms, quantized_ms;
};

// Keeps in float the layers that cost the most accuracy, up to half of them, until the error is
// within the tolerance. If it never is, nothing is written. Otherwise as `convert`.
FORERUN_API QuantizeReport quantize(const std::filesystem::path& source,
                                    const std::filesystem::path& target,
                                    const SampleReader& samples = {},
                                    const QuantizeOptions& options = {});

// The same for samples that are all in one batch.
FORERUN_API QuantizeReport quantize(const std::filesystem::path& source,
                                    const std::filesystem::path& target,
                                    std::vector<NamedTensor> samples,
                                    const QuantizeOptions& options = {});

}  // namespace forerun
