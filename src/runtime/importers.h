// The file formats that Forerun opens.
#pragma once

#include <span>

#include "import/common/importer.h"

namespace forerun {

using import::ImportedModel;

// In the order in which they are asked. Formats with a signature come before those without.
std::span<const import::Importer* const> importers();

// The first that recognises the content, or null.
const import::Importer* importer_for(const import::Source& source);

// Imports with that importer.
ImportedModel import_model(const import::Source& source);

}  // namespace forerun
