// The attributes of one layer, in any format. Reads are recorded, so that an attribute which no
// lowering looks at is refused and cannot change the answer in silence.
#pragma once

#include <any>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/sizes.h"
#include "forerun/dtype.h"

namespace forerun::import {

// Copies are cheap, and share the record of reads, which any thread may add to. Asking for an
// attribute of another type throws, and so does asking for a missing one without a fallback. An
// integer also reads as a real, and a single value as a list of one.
class Attributes {
 public:
  // Text from a format without types, such as XML. It reads as whatever it spells: "1, 2" as
  // integers, "True" as a flag, and a choice in any case.
  struct Spelled {
    std::string text;
  };
  // Anything else that a format has: a tensor, a subgraph, a nested config.
  struct Object {
    std::any value;
  };
  // A flag is an integer.
  using Content = std::variant<int64_t, double, std::string, DType, Ints, std::vector<double>,
                               std::vector<std::string>, Spelled, Object>;
  struct Entry {
    std::string name;
    Content content;

    // Null if it holds no T.
    template <class T>
    const T* object() const {
      return object_in<T>(&content);
    }
  };

  Attributes() = default;
  // Of entries with one name, the first counts.
  explicit Attributes(std::vector<Entry> entries);
  Attributes(std::initializer_list<Entry> entries) : Attributes(std::vector<Entry>(entries)) {}

  // All of these count as reading the attribute.
  const Content* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  // Whichever spelling of a name the layer uses.
  std::string_view either(std::string_view name, std::string_view other) const;

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // The place of a text among `options`, of which the first is the default; and that option.
  int choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  std::string_view one_of(std::string_view name,
                          std::initializer_list<std::string_view> options) const {
    return options.begin()[choice(name, options)];
  }

  // A list that is missing is empty.
  Ints integers(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  // Null if the attribute is missing, or holds no T.
  template <class T>
  const T* object(std::string_view name) const {
    return object_in<T>(find(name));
  }

  // Counts attributes as read: those that have no bearing on the results. The names have spaces
  // between them, and one that ends in * stands for all that start so.
  void ignore(std::string_view names) const;
  // Throws, as unsupported, if an attribute has been neither read nor ignored.
  void refuse_unread() const;
  // Lets the next `refuse_unread` pass, as the lowering waits for binding and will call it again.
  void postpone_refusal() const;

  // For handing a layer on whole. This does not count as reading.
  const std::vector<Entry>& entries() const;

 private:
  template <class T>
  static const T* object_in(const Content* content) {
    const Object* held = std::get_if<Object>(content);
    return held != nullptr ? std::any_cast<T>(&held->value) : nullptr;
  }

  struct State;
  std::shared_ptr<const State> state_;
};

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
// The parts between commas, without the spaces around them.
std::vector<std::string_view> split_list(std::string_view text);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
// Nothing unless the whole text is a whole number, which may be written as "1.0".
std::optional<int64_t> parse_integer(std::string_view text);
// Nothing unless the whole text is a list of numbers or booleans.
std::optional<std::vector<double>> parse_numbers(std::string_view text);

}  // namespace forerun::import
