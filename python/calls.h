// The ways to run a model. They are compiled whole, so that arrays pass through no Python code.
#pragma once

#include <nanobind/nanobind.h>

#include "forerun/model.h"

namespace forerun::python {

// `model(*arguments, out=buffers)`. Gives one array or a tuple.
nanobind::object call(const Model& model, const nanobind::tuple& arguments,
                      nanobind::handle buffers);

// `model.run(inputs, out=buffers, timeout=seconds, cancel=event)`. Gives a dict.
nanobind::dict run(const Model& model, nanobind::handle inputs, nanobind::handle buffers,
                   nanobind::handle seconds, nanobind::handle event);

// Rows of what forerun.Step holds.
nanobind::list profile(const Model& model, nanobind::handle inputs);

}  // namespace forerun::python
