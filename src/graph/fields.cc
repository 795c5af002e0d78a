#include "graph/fields.h"

#include "core/fail.h"
#include "graph/op.h"

namespace forerun {
namespace {

std::string text_of(const Op& op, bool exact) {
  FieldWriter out(exact);
  op.write(out);
  return out.text().empty() ? std::string(op.name()) : fmt::format("{}<{}>", op.name(), out.text());
}

}  // namespace

void FieldWriter::value(bool field) { put(field ? "true" : "false"); }
void FieldWriter::value(float field) { put(fmt::format("{}", field)); }
void FieldWriter::value(double field) { put(fmt::format("{}", field)); }
void FieldWriter::value(DType field) { put(to_string(field)); }
void FieldWriter::value(const Type& field) { put(to_string(field)); }
void FieldWriter::value(Function::Kind field) { put(to_string(field)); }

void FieldWriter::value(const std::string& field) {
  if (exact_) integer(std::ssize(field));  // Which tells a quote within it from its end.
  put(fmt::format(R"("{}")", field));
}

void FieldWriter::value(const Function& field) {
  value(field.kind);
  if (field.alpha != 0 || field.beta != 0) put(fmt::format("({}, {})", field.alpha, field.beta));
}

void FieldWriter::value(const Term& field) {
  value(field.function);
  value(std::span(field.operands).first(field.function.arity()));
}

void FieldWriter::put(std::string_view text) { text_ += text; }

void FieldWriter::integer(int64_t number) { text_ += std::to_string(number); }

void FieldWriter::word(std::string_view words, int64_t index) {
  for (int64_t skipped = 0; skipped < index; ++skipped) {
    const size_t space = words.find(' ');
    if (space == std::string_view::npos) return integer(index);
    words.remove_prefix(space + 1);
  }
  put(words.substr(0, words.find(' ')));
}

void FieldWriter::label(std::string_view names, int64_t index) {
  if (index > 0) put(", ");
  word(names, index);
  put("=");
}

bool FieldWriter::next_item(int64_t written) {
  constexpr int64_t most_shown = 16;
  const bool goes_on = exact_ || written < most_shown;
  if (written > 0) put(goes_on ? ", " : ", ...");
  return goes_on;
}

void FieldWriter::opaque(const void* address) { put(exact_ ? fmt::format("{}", address) : "..."); }

std::string to_string(const Op& op) { return text_of(op, /*exact=*/false); }
std::string identity_of(const Op& op) { return text_of(op, /*exact=*/true); }

}  // namespace forerun
