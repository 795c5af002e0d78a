// A WAV, FLAC or Ogg file as the input of a model that takes a waveform.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun::cli {

bool starts_as_sound(std::span<const std::byte> file);

// The sound at `rate` samples a second, in the length, channels and type of `input`, as a batch of
// one. Without a rate the file must have 16,000, as nearly all models of speech take. `path` is for
// a note on standard error if the sound is cut.
Tensor read_sound(std::span<const std::byte> file, const TensorInfo& input, int rate,
                  const std::string& path);

}  // namespace forerun::cli
