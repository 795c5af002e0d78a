#include "io/npy_header.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string_view>

#include "core/fail.h"
#include "core/sizes.h"

namespace forerun::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// In the order of `DType`.
constexpr std::array<std::string_view, 12> type_codes = {"f2", "f4", "f8", "i1", "i2", "i4",
                                                         "i8", "u1", "u2", "u4", "u8", "b1"};

// Reads the few Python literals that a header holds.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool accept(std::string_view word) {
    skip_spaces();
    if (!text_.starts_with(word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) damaged(word);
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = text_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) damaged("a string");
    const std::string_view content = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Shape shape() {
    Shape shape;
    for (expect("("); !accept(")"); accept(",")) {
      int64_t extent = -1;
      const char* end = std::from_chars(text_.begin(), text_.end(), extent).ptr;
      if (extent < 0) damaged("an extent");
      text_.remove_prefix(end - text_.begin());
      accept("L");  // Python 2's mark of a long integer.
      shape.push_back(extent);
    }
    return shape;
  }

 private:
  void skip_spaces() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  [[noreturn]] static void damaged(std::string_view expected) {
    misuse("the .npy header is damaged: expected {}", expected);
  }

  std::string_view text_;
};

void read_type(Scanner& scanner, NpyHeader& header) {
  if (scanner.accept("[")) misuse("it holds a structured array, expected plain numbers");
  const std::string_view description = scanner.string();
  const std::string_view code =
      description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  header.big_endian = description.starts_with('>');
  if (code.starts_with('O')) {
    misuse("it holds pickled Python objects; save numbers, or text as array.astype(str)");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    header.dtype = DType::string;
    header.character_size = code.starts_with('U') ? 4 : 1;
    const char* end = std::from_chars(code.begin() + 1, code.end(), header.width).ptr;
    if (end == code.end() && header.width > 0) return;
  }
  const auto* found = std::find(type_codes.begin(), type_codes.end(), code);
  if (found == type_codes.end()) {
    misuse("it holds the NumPy type \"{}\", expected numbers, bools or text", description);
  }
  header.dtype = static_cast<DType>(found - type_codes.begin());
}

NpyHeader parse_dict(std::string_view text) {
  NpyHeader header;
  Scanner scanner(text);
  unsigned seen = 0;
  for (scanner.expect("{"); !scanner.accept("}"); scanner.accept(",")) {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      read_type(scanner, header);
      seen |= 1U;
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.boolean();
      seen |= 2U;
    } else if (key == "shape") {
      header.shape = scanner.shape();
      seen |= 4U;
    } else {
      misuse("the .npy header has the unknown key \"{}\"", key);
    }
  }
  if (seen != 7U) misuse("the .npy header lacks descr, fortran_order or shape");
  return header;
}

}  // namespace

NpyHeader parse_npy_header(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (!text.starts_with(magic)) misuse("it is not a .npy file, as numpy.save writes them");
  if (text.size() < 12) misuse("the .npy header is truncated");
  const int version = static_cast<uint8_t>(text[6]);
  if (version < 1 || version > 3) misuse("it is a .npy of version {}, expected 1 to 3", version);

  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + 8, start - 8);
  if (length > text.size() - start) misuse("the .npy header is truncated");
  NpyHeader header = parse_dict(text.substr(start, length));
  header.size = start + length;
  return header;
}

std::string npy_header(const NpyHeader& header) {
  std::string extents;
  for (const int64_t extent : header.shape) extents += fmt::format("{}, ", extent);
  const std::string type =
      header.dtype == DType::string
          ? fmt::format("{}{}", header.character_size == 4 ? "<U" : "|S", header.width)
          : fmt::format("{}{}", size_of(header.dtype) == 1 ? '|' : '<',
                        type_codes.at(static_cast<size_t>(header.dtype)));
  const std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", type, extents);
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr int64_t start = 10;
  const int64_t length = round_up(start + std::ssize(dict) + 1, 64) - start;
  const std::string version_and_length = {1, 0, static_cast<char>(length % 256),
                                          static_cast<char>(length / 256)};
  return fmt::format("{}{}{:{}}\n", magic, version_and_length, dict, length - 1);
}

}  // namespace forerun::io
