// The parts of forerun._native, each in the source of its name.
#pragma once

#include <nanobind/nanobind.h>

#include "forerun/error.h"
#include "forerun/load_options.h"

namespace forerun::python {

void define_generator(nanobind::module_& module);
void define_model(nanobind::module_& module);
void define_pictures(nanobind::module_& module);
void define_writing(nanobind::module_& module);

// In the order in which they are defined.
inline constexpr void (*parts[])(nanobind::module_&) = {
    define_model,
    define_generator,
    define_pictures,
    define_writing,
};

// From the dict that forerun.load makes.
LoadOptions to_options(const nanobind::dict& options);

// Sets forerun.Error as the current exception.
void raise_error(const Error& error);

}  // namespace forerun::python
