// The attributes of an XML element, as numbers, lists and choices.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/sizes.h"

namespace forerun::import::openvino {

// An attribute that is empty counts as missing. One that is missing and has no default is an error,
// and so is one that is malformed. Lists are empty by default.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(pugi::xml_node element) : element_(element) {}

  pugi::xml_node element() const { return element_; }

  bool has(const char* name) const { return !text(name).empty(); }
  std::string_view text(const char* name) const { return element_.attribute(name).value(); }
  int64_t integer(const char* name, std::optional<int64_t> usual = {}) const;
  float real(const char* name, std::optional<float> usual = {}) const;
  bool flag(const char* name, bool usual = false) const;
  Ints integers(const char* name) const;
  std::vector<float> reals(const char* name) const;
  // The index of the value among lower-case `options`. The first is the default.
  int choice(const char* name, std::initializer_list<std::string_view> options) const;

  // Whichever spelling of a name the element uses.
  const char* either(const char* name, const char* other) const { return has(name) ? name : other; }

 private:
  pugi::xml_node element_;
};

std::string lower_case(std::string_view text);
// The parts between commas, without the spaces around them.
std::vector<std::string_view> split_list(std::string_view text);
// Nothing unless the whole text is a list of numbers or booleans.
std::optional<std::vector<double>> parse_numbers(std::string_view text);
// An extent, which is free if it is -1, "?" or a range such as "1..10".
int64_t parse_extent(std::string_view text);

}  // namespace forerun::import::openvino
