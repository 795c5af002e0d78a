// The options of a custom operator that come as a FlexBuffers map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "import/common/attributes.h"

namespace forerun::import::tflite {

// Nothing unless the bytes pass the verifier. What is neither text nor numbers is an empty list.
std::optional<Attributes> read_options(std::span<const std::byte> bytes);

// One that goes unread is no error, as LiteRT's kernels pass over it too.
struct Settings : Attributes {
  // Throws unless the bytes pass the verifier.
  explicit Settings(std::span<const std::byte> bytes);

  // A whole number of at least `least`. One that is left out is 0.
  int64_t count(std::string_view key, int64_t least = 1) const;
};

}  // namespace forerun::import::tflite
