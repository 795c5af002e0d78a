// Files that people take for models, and what to do with each.
#pragma once

#include <string_view>

namespace forerun {

// Throws, with the best route to a model if the content is of a known kind.
[[noreturn]] void refuse_content(std::string_view content);

}  // namespace forerun
