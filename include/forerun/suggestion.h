// Help with a mistyped name.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "forerun/export.h"

namespace forerun {

// `; did you mean "scores"?` for the closest of `names`, or nothing where none is close.
FORERUN_API std::string suggestion(std::string_view typed, std::span<const std::string> names);

}  // namespace forerun
