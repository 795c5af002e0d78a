// Writes the attributes of an op as text.
//
// A struct lists its fields by naming all of its data members, in order:
//   static constexpr std::string_view fields = "axis logarithm";
// A list that misses one does not compile. An enum names its values with a function `names_of`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/function.h"
#include "graph/type.h"

namespace forerun {

template <class T>
concept HasFields = std::is_same_v<decltype(T::fields), const std::string_view>;

class FieldWriter {
 public:
  // An exact text leaves nothing out. It gives the address of what it cannot write.
  explicit FieldWriter(bool exact) : exact_(exact) {}

  const std::string& text() const { return text_; }

  // "axis=-1, logarithm=false"
  template <HasFields T>
  void members(const T& object) {
    constexpr int count = count_words(T::fields);
    if constexpr (count == 1) {
      const auto& [a] = object;
      each(T::fields, a);
    } else if constexpr (count == 2) {
      const auto& [a, b] = object;
      each(T::fields, a, b);
    } else if constexpr (count == 3) {
      const auto& [a, b, c] = object;
      each(T::fields, a, b, c);
    } else if constexpr (count == 4) {
      const auto& [a, b, c, d] = object;
      each(T::fields, a, b, c, d);
    } else if constexpr (count == 5) {
      const auto& [a, b, c, d, e] = object;
      each(T::fields, a, b, c, d, e);
    } else if constexpr (count == 6) {
      const auto& [a, b, c, d, e, f] = object;
      each(T::fields, a, b, c, d, e, f);
    } else if constexpr (count == 7) {
      const auto& [a, b, c, d, e, f, g] = object;
      each(T::fields, a, b, c, d, e, f, g);
    } else if constexpr (count == 8) {
      const auto& [a, b, c, d, e, f, g, h] = object;
      each(T::fields, a, b, c, d, e, f, g, h);
    } else if constexpr (count == 9) {
      const auto& [a, b, c, d, e, f, g, h, i] = object;
      each(T::fields, a, b, c, d, e, f, g, h, i);
    } else {
      const auto& [a, b, c, d, e, f, g, h, i, j] = object;
      each(T::fields, a, b, c, d, e, f, g, h, i, j);
    }
  }
  template <class T>
  void members(const T& object) {
    if (!std::is_empty_v<T>) opaque(&object);
  }

 private:
  static constexpr int count_words(std::string_view words) {
    int count = 1;
    for (const char letter : words) count += letter == ' ' ? 1 : 0;
    return count;
  }

  template <class... T>
  void each(std::string_view names, const T&... values) {
    int64_t index = 0;
    ((label(names, index++), value(values)), ...);
  }

  template <class T>
  void value(const T& field) {
    if constexpr (requires { names_of(field); }) {
      word(names_of(field), static_cast<int64_t>(field));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      integer(static_cast<int64_t>(field));
    } else if constexpr (HasFields<T>) {
      put("(");
      members(field);
      put(")");
    } else if constexpr (requires { field.has_value(); }) {
      field ? value(*field) : put("none");
    } else if constexpr (requires { field.begin(); }) {
      put("[");
      int64_t written = 0;
      for (const auto& item : field) {
        if (!next_item(written++)) break;
        value(item);
      }
      put("]");
    } else {
      opaque(&field);
    }
  }
  void value(bool field);
  void value(float field);
  void value(double field);
  void value(DType field);
  void value(const std::string& field);
  void value(const Type& field);
  void value(Function::Kind field);
  void value(const Function& field);
  void value(const Term& field);

  void put(std::string_view text);
  void integer(int64_t number);
  void word(std::string_view words, int64_t index);
  void label(std::string_view names, int64_t index);
  // Whether a list goes on, after so many items.
  bool next_item(int64_t written);
  void opaque(const void* address);

  bool exact_;
  std::string text_;
};

}  // namespace forerun
