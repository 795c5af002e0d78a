#include "import/openvino/attributes.h"

#include "core/fail.h"

namespace forerun::import::openvino {

Attributes attributes_of(pugi::xml_node element) {
  std::vector<Attributes::Entry> entries;
  for (const pugi::xml_attribute attribute : element.attributes()) {
    if (*attribute.value() == '\0') continue;
    entries.push_back({attribute.name(), Attributes::Spelled{attribute.value()}});
  }
  return Attributes(std::move(entries));
}

int64_t parse_extent(std::string_view text) {
  text = trimmed(text);
  if (text == "?" || text.find("..") != std::string_view::npos) return Shape::free;
  const std::optional<int64_t> extent = parse_integer(text);
  if (!extent || *extent < Shape::free) invalid(R"("{}" is not an extent)", text);
  return *extent;
}

}  // namespace forerun::import::openvino
