// The options of a custom operator that come as a FlexBuffers map.
#pragma once

#include <flatbuffers/flexbuffers.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/sizes.h"

namespace forerun::import::tflite {

class Settings {
 public:
  // Throws unless the bytes pass the verifier.
  explicit Settings(std::span<const std::byte> bytes);

  bool has(const char* key) const { return !map_[key].IsNull(); }
  bool flag(const char* key) const { return map_[key].AsBool(); }
  float number(const char* key) const;
  // A whole number of at least `least`.
  int64_t count(const char* key, int64_t least = 1) const;
  // One or more whole numbers.
  Ints list(const char* key) const;

 private:
  flexbuffers::Map map_ = flexbuffers::Map::EmptyMap();
};

}  // namespace forerun::import::tflite
