// Hands a layer to an operator that the user supplies. Importers ask here before their own tables.
#pragma once

#include <initializer_list>
#include <string_view>

#include "forerun/custom_operator.h"
#include "forerun/load_options.h"
#include "graph/builder.h"
#include "import/common/attributes.h"

namespace forerun::import {

// The operator for the first of a layer's `names` that has one, or null. Of two operators with one
// name the later counts.
const CustomOperator* find_custom(const LoadOptions& options,
                                  std::initializer_list<std::string_view> names);

// The attributes that hold numbers or texts. A list of texts is joined with commas.
std::vector<CustomLayer::Attribute> custom_attributes(const Attributes& attributes);

// Adds the operator, inside `Translator::layer`. The importer fills in the layer's attributes and
// weights, and lists the outputs that its file declares. If `result_count` is more than these, the
// rest are left open. Gives at least that many results.
Values apply_custom(const CustomOperator& custom, CustomLayer layer, Builder& builder,
                    const Values& operands, size_t result_count);

}  // namespace forerun::import
