// `forerun bench` on a language model.
#pragma once

#include <cstdint>

#include "forerun/model.h"

namespace forerun::cli {

struct DecoderTiming {
  int64_t prompt_tokens = 128;
  int64_t new_tokens = 64;
  double prompt_ms = 0;  // Up to the first new token.
  double token_ms = 0;   // The median of the others.

  double prompt_rate() const { return 1000 * static_cast<double>(prompt_tokens) / prompt_ms; }
};

// Fills in the times, as medians over the replies that fit into `seconds`.
void time_decoder(const Model& model, double seconds, DecoderTiming& timing);

}  // namespace forerun::cli
