// A verified TFLite flatbuffer, and checked access to its lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/fail.h"
#include "core/sizes.h"
#include "schema_generated.h"

namespace forerun::import::tflite {

// A list that a file leaves out is null, and counts as empty.
template <class T>
int64_t length(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

template <class T>
auto item(const flatbuffers::Vector<T>* list, int64_t index, std::string_view what) {
  if (index < 0 || index >= length(list)) {
    invalid("{} {} is out of range: there are {}", what, index, length(list));
  }
  return list->Get(index);
}

template <class T>
Ints to_ints(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? Ints(list->begin(), list->end()) : Ints();
}

inline std::string text(const flatbuffers::String* string) {
  return flatbuffers::GetString(string);
}

class File {
 public:
  // Throws unless the bytes pass FlatBuffers' verifier.
  explicit File(std::span<const std::byte> bytes);

  const schema::Model& model() const { return *model_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<const std::byte> buffer(int64_t index) const;
  std::span<const std::byte> custom_options(const schema::OperatorRecord& record) const;

 private:
  std::span<const std::byte> locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                    uint64_t size) const;

  std::span<const std::byte> bytes_;
  const schema::Model* model_;
};

}  // namespace forerun::import::tflite
