// The samples that a model is calibrated and checked on.
#pragma once

#include <vector>

#include "core/function_ref.h"
#include "forerun/quantize.h"
#include "import/common/importer.h"

namespace forerun::quantizer {

// A tensor for each input of the model.
using Sample = std::vector<Tensor>;

// Both lists are short and are spread over all that was read, however much that is.
struct KeptSamples {
  std::vector<Sample> held_back;  // A lone sample serves here too.
  std::vector<Sample> tuning;     // Some of those that were calibrated on.
  int64_t calibrated = 0;
};

// Reads the samples once, and gives all but those that it holds back to `calibrate`. Throws on one
// that does not fit the model or is not finite.
KeptSamples read_samples(const SampleReader& reader, const import::ImportedModel& model,
                         FunctionRef<void(const Sample&)> calibrate);

}  // namespace forerun::quantizer
