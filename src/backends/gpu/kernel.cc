#include "backends/gpu/kernel.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <utility>

#include "core/fail.h"

namespace forerun::gpu {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Whether a quad of this type is one load or store.
bool has_quads(DType dtype) {
  return is_float(dtype) || size_of(dtype) == 4 || size_of(dtype) == 1;
}

}  // namespace

Names operator+(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string substitute(std::string_view text, const Names& names) {
  std::string result;
  for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    size_t end = at + 1;
    while (end < text.size() && is_word_letter(text[end])) ++end;
    const std::string_view word = text.substr(at + 1, end - at - 1);
    const auto found = std::find_if(names.begin(), names.end(),
                                    [&](const Substitution& each) { return each.name == word; });
    result += text.substr(0, found == names.end() ? end : at);
    if (found != names.end()) result += found->text;
    text.remove_prefix(end);
  }
  return result += text;
}

std::string_view type_name(DType dtype, int width) {
  if (is_float(dtype)) return width == 4 ? "vec4" : "float";
  return width == 4 ? "ivec4" : "int";
}

std::string float_text(float value) {
  return fmt::format("uintBitsToFloat({:#x}u)", std::bit_cast<uint32_t>(value));
}

std::string lanes_text(std::string_view type, std::string_view lane) {
  const auto at = [&](int place) {
    return substitute(lane, {{"lane", std::string(1, "xyzw"[place])}, {"place", place}});
  };
  return fmt::format("{}({}, {}, {}, {})", type, at(0), at(1), at(2), at(3));
}

std::string wrapped_text(DType dtype, const std::string& value) {
  const size_t bits = 8 * size_of(dtype);
  if (bits >= 32) return value;
  if (is_unsigned(dtype)) return fmt::format("(({}) & {})", value, (1 << bits) - 1);
  return fmt::format("((({0}) << {1}) >> {1})", value, 32 - bits);
}

const Expression* heavy_source(const Expression& x) {
  if (x.heavy) return &x;
  if (x.formula.empty()) return nullptr;
  for (const ExpressionRef& operand : x.operands) {
    if (const Expression* source = heavy_source(*operand)) return source;
  }
  return nullptr;
}

std::string Kernel::define(std::string_view text, const Names& names) {
  std::string name = fmt::format("f{}", function_count_++);
  step_.code += "FUNCTION " + substitute(substitute(text, names), {{"self", name}}) + "\n";
  return name;
}

void Kernel::share(std::string_view type, std::string_view name, int64_t count) {
  step_.shared += fmt::format("SHARED {} {}[{}];\n", type, name, count);
}

void Kernel::set_main(std::string_view body, const Names& names, int threads, int64_t groups) {
  define(fmt::format("void main() {{{}\n}}", body), names + Names{{"threads", threads}});
  step_.threads = threads;
  step_.groups = groups;
}

std::string Kernel::uniform(int64_t value) {
  if (!std::in_range<int32_t>(value)) {
    fail(Error::Kind::device, "a size of {} is beyond the 32 bits that the GPU counts in", value);
  }
  const size_t index = step_.uniforms.size();
  step_.uniforms.push_back(static_cast<int32_t>(value));
  return fmt::format("u[{}].{}", index / 4, "xyzw"[index % 4]);
}

// For 0 <= n < 2^31, n / value is (the high word of n * multiplier, plus n) >> shift.
std::string Kernel::extent(int64_t value) {
  const auto shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(value - 1)));
  const auto multiplier = static_cast<int32_t>((((int64_t{1} << shift) - value) << 32) / value + 1);
  const Names names{
      {"extent", uniform(value)}, {"multiplier", uniform(multiplier)}, {"shift", uniform(shift)}};
  return substitute("$extent, $multiplier, $shift", names);
}

std::string Kernel::index_function(const IndexMap& map) {
  std::string body = "int at = " + (map.offset == 0 ? "0" : uniform(map.offset)) + ";";
  for (size_t axis = map.axes.size(); axis-- > 0;) {
    const auto [size, stride] = map.axes[axis];
    const std::string index = axis == 0 ? "i" : "peel(i, " + extent(size) + ")";
    const bool is_plain = stride == 0 || stride == 1;
    body +=
        fmt::format(" at += {} * {};", index, is_plain ? std::to_string(stride) : uniform(stride));
  }
  return define("int $self(int i) { $body return at; }", {{"body", body}});
}

std::string Kernel::reader(const ExpressionRef& x, int width) {
  for (const Reader& known : readers_) {
    if (known.expression == x && known.width == width) return known.name;
  }
  std::string name = define_reader(x, width);
  readers_.push_back({x, width, name});
  return name;
}

std::string Kernel::define_reader(const ExpressionRef& x, int width) {
  const std::string_view type = type_name(x->dtype, width);
  if (x->number) {
    const std::string value =
        is_float(x->dtype)
            ? "intBitsToFloat(" + uniform(std::bit_cast<int32_t>(static_cast<float>(*x->number))) +
                  ")"
            : uniform(static_cast<int64_t>(*x->number));
    return define("$T $self(int i) { return $T($value); }", {{"T", type}, {"value", value}});
  }
  if (!x->formula.empty()) return define_formula(*x, width, nullptr);
  if (x->buffer && (width == 1 || has_quads(x->buffer->dtype)))
    return define_load(x->buffer, width);
  if (x->element && width <= x->width) return x->element(*this, width);
  return define("$T $self(int i) { return $quad; }",
                {{"T", type}, {"quad", lanes_text(type, reader(x) + "(i + $place)")}});
}

std::string Kernel::finisher(const ExpressionRef& x, const Expression& source) {
  if (x.get() != &source) return define_formula(*x, source.width, &source);
  return define("$T $self(int i, $T value) { return value; }",
                {{"T", type_name(source.dtype, source.width)}});
}

std::string Kernel::define_formula(const Expression& x, int width, const Expression* source) {
  std::string parameters, arguments, reads;
  for (size_t index = 0; index < x.operands.size(); ++index) {
    const ExpressionRef& operand = x.operands[index];
    const std::string_view comma = index == 0 ? "" : ", ";
    parameters += fmt::format("{}{} a{}", comma, type_name(operand->dtype), index);
    arguments += fmt::format("{}a{}{}", comma, index, width == 4 ? ".$lane" : "");
    const bool is_spliced = source != nullptr && heavy_source(*operand) == source;
    reads += fmt::format(
        "{} a{} = {}; ", type_name(operand->dtype, width), index,
        is_spliced ? finisher(operand, *source) + "(i, value)" : reader(operand, width) + "(i)");
  }
  const std::string scalar =
      define("$T $self($parameters) { $formula }",
             {{"T", type_name(x.dtype)}, {"parameters", parameters}, {"formula", x.formula}});
  const std::string call = scalar + "(" + arguments + ")";
  const std::string_view type = type_name(x.dtype, width);
  return define(
      "$T $self(int i$given) { $reads return $result; }",
      {{"T", type},
       {"given",
        source != nullptr ? fmt::format(", {} value", type_name(source->dtype, width)) : ""},
       {"reads", reads},
       {"result", width == 4 ? lanes_text(type, call) : call}});
}

std::string Kernel::bind(const BufferRef& buffer, std::string_view type, bool writes) {
  std::vector<Binding>& bindings = step_.bindings;
  const auto found = std::find_if(bindings.begin(), bindings.end(), [&](const Binding& each) {
    return each.buffer == buffer && each.type == type;
  });
  std::string name = fmt::format("b{}", found - bindings.begin());
  if (found == bindings.end()) bindings.push_back({buffer, type, writes});
  return name;
}

std::string Kernel::define_load(const BufferRef& buffer, int width) {
  const DType dtype = buffer->dtype;
  const size_t size = size_of(dtype);
  const std::string_view type = type_name(dtype, width);
  std::string_view word = "uint";
  std::string body;
  if (size == 4) {
    word = type;
    body = width == 4 ? "return $b[i >> 2];" : "return $b[i];";
  } else if (size == 8) {
    word = "int";
    const std::string report = reporter([](int64_t number) {
      return Error(Error::Kind::device,
                   fmt::format("{} is beyond the 32 bits that integers have on the GPU", number));
    });
    body = "int low = $b[2 * i], high = $b[2 * i + 1]; if (high != low >> 31) " + report +
           "(low, high); return low;";
  } else if (is_float(dtype)) {
    if (width == 4) word = "uvec2";
    body = width == 4 ? "return from_halves($b[i >> 2]);"
                      : "return from_half($b[i >> 1] >> (16 * (i & 1)));";
  } else if (width == 4) {
    body = "int word = int($b[i >> 2]); return " +
           lanes_text(type, wrapped_text(dtype, "word >> (8 * $place)")) + ";";
  } else {
    body = "return " +
           wrapped_text(dtype, size == 1 ? "int($b[i >> 2]) >> (8 * (i & 3))"
                                         : "int($b[i >> 1]) >> (16 * (i & 1))") +
           ";";
  }
  return define("$T $self(int i) { " + body + " }",
                {{"T", type}, {"b", bind(buffer, word, false)}});
}

std::string Kernel::define_store(const BufferRef& buffer, int width) {
  const DType dtype = buffer->dtype;
  const size_t size = size_of(dtype);
  const std::string_view type = type_name(dtype, width);
  std::string_view word = "uint";
  std::string body;
  if (size == 4) {
    word = type;
    body = width == 4 ? "$b[i >> 2] = value;" : "$b[i] = value;";
  } else if (size == 8) {
    word = "int";
    body = "$b[2 * i] = value; $b[2 * i + 1] = value >> 31;";
  } else if (is_float(dtype)) {
    if (width == 4) word = "uvec2";
    body = width == 4 ? "$b[i >> 2] = to_halves(value);" : "STORE_BITS($b, i, 16, to_half(value));";
  } else if (width == 4) {
    body = "$b[i >> 2] = to_bytes(value);";
  } else {
    body = fmt::format("STORE_BITS($b, i, {}, uint(value));", 8 * size);
  }
  return define("void $self(int i, $T value) { " + body + " }",
                {{"T", type}, {"b", bind(buffer, word, true)}});
}

std::string Kernel::writer(const BufferRef& buffer, const IndexMap& map, int width) {
  const std::string_view type = type_name(buffer->dtype, width);
  if (width == 4 && !(has_quads(buffer->dtype) && map.keeps_quads())) {
    return define(R"(void $self(int i, $T value) {
      $one(i, value.x); $one(i + 1, value.y); $one(i + 2, value.z); $one(i + 3, value.w);
    })",
                  {{"T", type}, {"one", writer(buffer, map)}});
  }
  return define(
      "void $self(int i, $T value) { $store($place(i), value); }",
      {{"T", type}, {"store", define_store(buffer, width)}, {"place", index_function(map)}});
}

std::string Kernel::reporter(Fault fault) {
  if (!plan_.status)
    plan_.status = std::make_shared<Buffer>(Buffer{DType::int32, sizeof(Status) / 4});
  plan_.faults.push_back(std::move(fault));
  return define(
      R"(void $self(int low, int high) {
    if (COMPARE_AND_SWAP($status[0], 0, $code) == 0) { $status[2] = low; $status[3] = high; }
  })",
      {{"status", bind(plan_.status, "int", true)}, {"code", uniform(std::ssize(plan_.faults))}});
}

Step Kernel::finish(const StepTime& label) && {
  step_.label = label;
  step_.uniforms.resize(round_up(std::max<int64_t>(std::ssize(step_.uniforms), 1), 4));
  return std::move(step_);
}

}  // namespace forerun::gpu
