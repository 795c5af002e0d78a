#include "import/keras/lambda/marshal.h"

#include <cmath>

#include "core/fail.h"

namespace forerun::import::keras {
namespace {

[[noreturn]] void damaged() { invalid("its function is not code as Python stores it"); }

class Reader {
 public:
  Reader(std::string_view bytes, Code::Layout layout) : rest_(bytes), layout_(layout) {}

  Code whole() {
    const auto type = take<uint8_t>();
    if ((type & ~kept_flag) != 'c') damaged();
    if ((type & kept_flag) != 0) kept_.emplace_back();
    Code code = read_fields(0);
    if (!rest_.empty()) damaged();
    return code;
  }

 private:
  // A type with this flag is that of an object which later ones may refer to.
  static constexpr uint8_t kept_flag = 0x80;

  std::string_view take_bytes(size_t size) {
    if (size > rest_.size()) damaged();
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <class T>
  T take() {
    T number;
    take_bytes(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  Config object(int depth) {
    constexpr int deepest = 32;
    if (depth == deepest) damaged();
    const auto type = take<uint8_t>();
    const size_t place = kept_.size();
    if ((type & kept_flag) != 0) kept_.emplace_back();
    Config value = content(static_cast<char>(type & ~kept_flag), depth + 1);
    if ((type & kept_flag) != 0) {
      budget_.spend(value);
      kept_[place] = value;
    }
    return value;
  }

  Config content(char type, int depth) {
    switch (type) {
      case 'N': return {};
      case 'F':
      case 'T': return Config::of_flag(type == 'T');
      case '.': return tagged("__ellipsis__");
      case 'i': return Config(Config::whole, take<int32_t>());
      case 'I': return Config(Config::whole, take<int64_t>());
      case 'l': return long_integer();
      case 'g': return Config::of_number(take<double>());
      case 'y': take_bytes(2 * sizeof(double)); return tagged("complex");
      case 'z':
      case 'Z': return Config::of_text(take_bytes(take<uint8_t>()));
      case 'a':
      case 'A':
      case 's':
      case 'u': return Config::of_text(take_bytes(take<uint32_t>()));
      case 't': {  // Python 2 refers to these alone.
        Config text = Config::of_text(take_bytes(take<uint32_t>()));
        if (layout_ == Code::python_2) kept_.push_back(text);
        return text;
      }
      case 'r':
      case 'R': {
        const auto index = take<uint32_t>();
        if (index >= kept_.size()) damaged();
        budget_.spend(kept_[index]);
        return kept_[index];
      }
      case ')': return items(take<uint8_t>(), depth);
      case '(': return items(take<uint32_t>(), depth);
      case '>': items(take<uint32_t>(), depth); return tagged("frozenset");
      case ':': {
        Config parts = items(3, depth);
        return slice_of(parts.item(0), parts.item(1), parts.item(2));
      }
      case 'c': read_fields(depth); return tagged("code");
      default: damaged();
    }
  }

  // Digits of 15 bits, lowest first. Their count has the number's sign.
  Config long_integer() {
    const int64_t count = take<int32_t>();
    uint64_t exact = 0;
    double size = 0;
    for (int64_t index = 0; index < std::abs(count); ++index) {
      const auto digit = take<uint16_t>();
      size += std::ldexp(digit, 15 * static_cast<int>(std::min<int64_t>(index, 100)));
      if (index < 5) exact += uint64_t{digit} << 15 * index;
    }
    if (size >= 0x1p63) return Config::of_number(count < 0 ? -size : size);
    return Config(Config::whole, static_cast<int64_t>(count < 0 ? -exact : exact));
  }

  Config items(size_t count, int depth) {
    Config list(Config::list);
    while (list.size() < count) list.items().push_back(object(depth));
    return list;
  }

  Config field(Config::Kind kind, int depth) {
    Config value = object(depth);
    if (!value.is(kind)) damaged();
    return value;
  }

  static void append_names(std::vector<std::string>& names, const Config& tuple) {
    for (const Config& name : tuple.items()) names.push_back(name.text());
  }

  Code read_fields(int depth) {
    constexpr uint32_t variadic_flags = 4 | 8;
    const bool is_recent = layout_ == Code::python_3_11;
    Code code{layout_, take<uint32_t>()};
    if (layout_ >= Code::python_3_8) take<uint32_t>();  // How many are only positional.
    if (layout_ >= Code::python_3) code.keyword_only_count = take<uint32_t>();
    take_bytes(is_recent ? 4 : 8);  // The number of locals, and the size of the stack.
    code.takes_any_number = (take<uint32_t>() & variadic_flags) != 0;
    code.instructions = field(Config::string, depth).text();
    code.constants = field(Config::list, depth).items();
    append_names(code.names, field(Config::list, depth));
    append_names(code.variables, field(Config::list, depth));
    if (!is_recent) {
      code.first_cell = code.variables.size();
      const Config closure = field(Config::list, depth);
      append_names(code.variables, field(Config::list, depth));
      append_names(code.variables, closure);
    }
    // The variables' kinds, the file, the names of the function, and where its lines are.
    for (int count = is_recent ? 4 : 2; count > 0; --count) field(Config::string, depth);
    take<uint32_t>();
    for (int count = is_recent ? 2 : 1; count > 0; --count) field(Config::string, depth);
    if (code.positional_count + code.keyword_only_count > code.variables.size()) damaged();
    return code;
  }

  std::string_view rest_;
  Code::Layout layout_;
  std::vector<Config> kept_;
  CopyBudget budget_;
};

}  // namespace

// A file does not say which Python wrote it, but the bytes fit only one layout.
Code read_code(std::string_view marshalled) {
  for (const auto layout : {Code::python_3_11, Code::python_3_8, Code::python_3}) {
    try {
      return Reader(marshalled, layout).whole();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::invalid_model) throw;
    }
  }
  return Reader(marshalled, Code::python_2).whole();
}

void CopyBudget::spend(const Config& value) {
  constexpr size_t most_bytes = size_t{1} << 27;
  spent_ +=
      sizeof value + value.key().size() + (value.is(Config::string) ? value.text().size() : 0);
  if (spent_ > most_bytes) fail(Error::Kind::limit, "its function handles too many values");
  for (const Config& item : value.items()) spend(item);
}

Config slice_of(Config start, Config stop, Config step) {
  Config slice(Config::dict);
  slice.set("start", std::move(start));
  slice.set("stop", std::move(stop));
  slice.set("step", std::move(step));
  return slice;
}

Config tagged(std::string_view class_name) {
  Config value(Config::dict);
  value.set("class_name", Config::of_text(class_name));
  return value;
}

}  // namespace forerun::import::keras
