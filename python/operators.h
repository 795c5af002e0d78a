// Python functions as custom operators.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "forerun/custom_operator.h"

namespace forerun::python {

// `make` is what forerun._extensions.Maker describes.
std::shared_ptr<const CustomOperator> to_operator(const std::string& name, nanobind::handle make);

}  // namespace forerun::python
