// The attributes of an XML element.
#pragma once

#include <cstdint>
#include <pugixml.hpp>
#include <string_view>

#include "import/common/attributes.h"

namespace forerun::import::openvino {

// One that is empty counts as missing.
Attributes attributes_of(pugi::xml_node element);

// One attribute, which is empty if it is missing. The text lives as long as the document.
inline std::string_view text_of(pugi::xml_node element, const char* name) {
  return element.attribute(name).value();
}

// An extent, which is free if it is -1, "?" or a range such as "1..10".
int64_t parse_extent(std::string_view text);

}  // namespace forerun::import::openvino
