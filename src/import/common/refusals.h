// The message about the layers that could not be imported.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "graph/builder.h"

namespace forerun::import {

// Throws if any of the `needed` values is refused: for the first broken layer, or else for all that
// is unsupported at once, with what to do next. `advice` is as in `Translator::finish`. `names_of`
// gives the names by which a user can ask for values, or none.
void report_refusals(Builder& builder, const std::vector<ValueId>& needed, std::string_view advice,
                     FunctionRef<std::vector<std::string>(const Values&)> names_of);

}  // namespace forerun::import
