// Chooses a token by its score.
#pragma once

#include <random>

#include "forerun/generator.h"

namespace forerun::generate {

// `scores` is a float32 vector.
int64_t sample(const Tensor& scores, const GenerateOptions& options, std::mt19937_64& random);

}  // namespace forerun::generate
