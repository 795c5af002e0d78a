#include "core/strings.h"

#include <algorithm>

#include "core/fail.h"
#include "forerun/text.h"
#include "platform/memory.h"

namespace forerun {

Tensor string_tensor(const Shape& shape, Strings strings) {
  if (shape.count() != std::ssize(strings)) {
    invalid("a tensor of shape {} lists {} strings", shape, strings.size());
  }
  Tensor tensor(DType::string, shape);
  std::ranges::move(strings, tensor.values<std::string>().begin());
  return tensor;
}

Tensor string_tensor(Strings strings) {
  const Shape shape{std::ssize(strings)};
  return string_tensor(shape, std::move(strings));
}

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(ascii_blanks)));
  return text.substr(0, text.find_last_not_of(ascii_blanks) + 1);
}

std::string element_place(const Shape& shape, int64_t index) {
  if (shape.rank() < 2) return fmt::format("row {}", index);
  const int64_t columns = shape.count(1, shape.rank());
  return fmt::format("row {}, column {}", index / columns, index % columns);
}

std::string quoted_text(std::string_view text) {
  constexpr size_t most_bytes = 60;
  return fmt::format(R"("{}{}")", printable(text.substr(0, most_bytes)),
                     text.size() > most_bytes ? "..." : "");
}

void TextMeter::check() {
  allocate(total_);  // Pages that are never touched cost nothing.
  checked_ = total_ + total_ / 4;
}

}  // namespace forerun
