#include "import/tflite/settings.h"

#include <flatbuffers/flexbuffers.h>

#include "core/fail.h"
#include "io/bytes.h"

namespace forerun::import::tflite {
namespace {

template <class List>
Attributes::Content listed_numbers(const List& list) {
  Ints integers;
  std::vector<double> reals;
  for (size_t index = 0; index < list.size(); ++index) {
    if (!list[index].IsNumeric() && !list[index].IsBool()) return Ints();
    if (!list[index].IsFloat()) integers.push_back(list[index].AsInt64());
    reals.push_back(list[index].AsDouble());
  }
  if (integers.size() == reals.size()) return integers;
  return reals;
}

Attributes::Content content_of(flexbuffers::Reference value) {
  if (value.IsString()) return value.AsString().str();
  if (value.IsFloat()) return value.AsDouble();
  if (value.IsNumeric() || value.IsBool()) return value.AsInt64();
  if (value.IsTypedVector()) return listed_numbers(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return listed_numbers(value.AsFixedTypedVector());
  return value.IsUntypedVector() ? listed_numbers(value.AsVector()) : Ints();
}

Attributes verified(std::span<const std::byte> bytes) {
  std::optional<Attributes> options = read_options(bytes);
  if (!options) invalid("the options fail verification");
  return *std::move(options);
}

}  // namespace

std::optional<Attributes> read_options(std::span<const std::byte> bytes) {
  // In the file they may lie at any offset.
  const std::string copy(as_text(bytes));
  const auto* data = reinterpret_cast<const uint8_t*>(copy.data());
  std::vector<uint8_t> visited;
  if (copy.empty() || !flexbuffers::VerifyBuffer(data, copy.size(), &visited)) return {};
  const flexbuffers::Reference root = flexbuffers::GetRoot(data, copy.size());
  std::vector<Attributes::Entry> entries;
  const flexbuffers::Map map = root.AsMap();
  for (size_t index = 0; index < map.size(); ++index) {
    entries.push_back({map.Keys()[index].AsKey(), content_of(map.Values()[index])});
  }
  return Attributes(std::move(entries));
}

Settings::Settings(std::span<const std::byte> bytes) : Attributes(verified(bytes)) {}

int64_t Settings::count(std::string_view key, int64_t least) const {
  const double value = number(key, 0);
  if (!(value >= static_cast<double>(least) && value <= INT32_MAX)) {
    invalid("the option {} is {}, expected at least {}", key, value, least);
  }
  return static_cast<int64_t>(value);
}

}  // namespace forerun::import::tflite
