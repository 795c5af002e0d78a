// What an IR file says of itself in its <rt_info>.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <vector>

#include "forerun/tensor_info.h"

namespace forerun::import::openvino {

// A key is the path of its element, as in "model_info/labels".
Metadata read_metadata(pugi::xml_node net);

// The class names, as OpenVINO's Model API and Ultralytics store them.
std::vector<std::string> read_labels(pugi::xml_node net);

}  // namespace forerun::import::openvino
