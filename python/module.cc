// forerun._native: the compiled part of the Python package.
#include <array>

#include "arrays.h"
#include "bindings.h"
#include "forerun/interrupt.h"
#include "forerun/model.h"
#include "gil.h"
#include "values.h"

namespace forerun::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_error(error);
  }
}

// Lets Ctrl-C raise KeyboardInterrupt inside a model's run. Only the main thread handles signals.
void check_signals() {
  park_if_python_ends();
  if (!is_main_thread()) return;
  const GilHeld held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void raise_error(const Error& error) {
  static constexpr std::array kinds = {"usage",  "invalid_model", "unsupported", "limit",
                                       "device", "cancelled",     "timed_out"};
  const nb::object type = nb::module_::import_("forerun").attr("Error");
  const nb::object raised =
      type(to_text(error.what(), "backslashreplace"), kinds.at(static_cast<size_t>(error.kind())));
  PyErr_SetObject(type.ptr(), raised.ptr());
}

}  // namespace forerun::python

NB_MODULE(_native, module) {
  using namespace forerun::python;
  import_numpy();
  wait_for_work_at_exit();
  // A model that lives until the interpreter ends is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  forerun::set_interrupt_check(check_signals);
  for (const auto define : parts) define(module);
  module.attr("version") = to_text(forerun::version());
  module.def(
      "isa", [] { return to_text(forerun::isa()); },
      "The SIMD instruction set in use: avx512, avx2, sse4 or neon.");
}
