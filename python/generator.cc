// forerun._native.Generator
#include "forerun/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "gil.h"

namespace nb = nanobind;

namespace forerun::python {

void define_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(nb::init<const Model&>())
      .def(
          "start",
          [](Generator& self, const std::vector<Tokens>& prompts, int64_t max_new_tokens,
             double temperature, int64_t top_k, double top_p, std::optional<uint64_t> seed,
             const Tokens& stop_tokens) {
            without_gil([&] {
              self.start(prompts, {max_new_tokens, temperature, top_k, top_p, seed, stop_tokens});
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("next",
           [](Generator& self) {
             std::vector<std::pair<size_t, int64_t>> tokens;
             for (const auto [sequence, id] : without_gil([&] { return self.next(); }))
               tokens.emplace_back(sequence, id);
             return tokens;
           })
      .def("cached_tokens", &Generator::cached_tokens)
      .def("reset", &Generator::reset);
}

}  // namespace forerun::python
