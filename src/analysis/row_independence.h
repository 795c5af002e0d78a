// Whether the rows of a batch can affect one another's results.
#pragma once

#include "forerun/compare.h"
#include "forerun/model.h"

namespace forerun {

// True only if every input and output has a free first axis, and each row of the outputs is what
// that row of the inputs would give alone, but for rounding. It is false where that cannot be
// shown. `model` is what `file` loads as.
bool rows_are_independent(const Model& model, const ModelFile& file);

}  // namespace forerun
