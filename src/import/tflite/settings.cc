#include "import/tflite/settings.h"

#include <vector>

#include "core/fail.h"

namespace forerun::import::tflite {

Settings::Settings(std::span<const std::byte> bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<uint8_t> visited;
  if (bytes.empty() || !flexbuffers::VerifyBuffer(data, bytes.size(), &visited)) {
    invalid("the options fail verification");
  }
  map_ = flexbuffers::GetRoot(data, bytes.size()).AsMap();
}

float Settings::number(const char* key) const {
  if (!has(key)) invalid("the option {} is missing", key);
  return map_[key].AsFloat();
}

int64_t Settings::count(const char* key, int64_t least) const {
  const int64_t value = map_[key].AsInt32();
  if (value < least) invalid("the option {} is {}, expected at least {}", key, value, least);
  return value;
}

Ints Settings::list(const char* key) const {
  const flexbuffers::TypedVector stored = map_[key].AsTypedVector();
  if (stored.size() == 0) invalid("the option {} is no list of numbers", key);
  Ints values;
  for (size_t index = 0; index < stored.size(); ++index) values.push_back(stored[index].AsInt32());
  return values;
}

}  // namespace forerun::import::tflite
