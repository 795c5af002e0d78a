// Pictures of graphs, through Graphviz.
#pragma once

#include <string>

namespace forerun::cli {

// Writes an SVG, or what the extension asks for: .png, .pdf, or .dot, which needs no Graphviz.
void draw(const std::string& dot, const std::string& path);

}  // namespace forerun::cli
