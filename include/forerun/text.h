// Showing names to people. A name from a model file may hold any bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "forerun/export.h"

namespace forerun {

// `text` with all that a terminal would act on, and all that is not UTF-8, written as \xNN.
FORERUN_API std::string printable(std::string_view text);

// How many columns of a terminal `printable(text)` takes.
FORERUN_API size_t printed_width(std::string_view text);

// `; did you mean "scores"?` for the closest of `names`, or nothing where none is close.
FORERUN_API std::string suggestion(std::string_view typed, std::span<const std::string> names);

}  // namespace forerun
