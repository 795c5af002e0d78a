// Hands a layer to an operator that the user supplies.
#pragma once

#include "import/common/custom.h"
#include "import/keras/architecture.h"

namespace forerun::import::keras {

// A Lambda is matched by its own name first. A registered class, "Package>Name", also goes by
// "Name".
const CustomOperator* find_custom(const LoadOptions& options, const SavedLayer& layer);
// The operator that says what becomes of a mask at such a layer: "NAME.compute_mask".
const CustomOperator* find_mask_operator(const LoadOptions& options, const CustomOperator& custom);

// The attributes are the entries of the config, and the call's keyword arguments.
CustomLayer describe(const SavedLayer& layer, const Arguments& arguments);

}  // namespace forerun::import::keras
