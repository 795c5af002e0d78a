#include "import/openvino/metadata.h"

#include <algorithm>

#include "import/openvino/attributes.h"

namespace forerun::import::openvino {
namespace {

constexpr int deepest_key = 8;

// A key that is no XML name is written as <info name="...">.
void collect(pugi::xml_node group, const std::string& path, int depth, Metadata& metadata) {
  for (const pugi::xml_node entry : group.children()) {
    if (entry.type() != pugi::node_element) continue;
    const std::string key = path + entry.attribute("name").as_string(entry.name());
    if (const pugi::xml_attribute value = entry.attribute("value")) {
      metadata.emplace_back(key, value.value());
    } else if (depth < deepest_key) {
      collect(entry, key + "/", depth + 1, metadata);
    }
  }
}

}  // namespace

Metadata read_metadata(pugi::xml_node net) {
  Metadata metadata;
  collect(net.child("rt_info"), "", 0, metadata);
  return metadata;
}

std::vector<std::string> read_labels(pugi::xml_node net) {
  std::vector<std::string> labels;
  std::string_view rest = text_of(net.first_element_by_path("rt_info/model_info/labels"), "value");
  for (rest = trimmed(rest); !rest.empty(); rest = trimmed(rest.substr(labels.back().size()))) {
    labels.emplace_back(rest.substr(0, rest.find(' ')));
  }
  return labels;
}

}  // namespace forerun::import::openvino
