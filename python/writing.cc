// forerun._native.convert and forerun._native.quantize
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "bindings.h"
#include "forerun/quantize.h"
#include "gil.h"
#include "values.h"

namespace forerun::python {
namespace {

nb::dict to_dict(const Converted& converted) {
  nb::dict fields;
  fields["opset"] = converted.opset;
  fields["bytes"] = converted.bytes;
  fields["source_bytes"] = converted.source_bytes;
  return fields;
}

nb::dict to_dict(const QuantizeReport& report) {
  nb::dict fields = to_dict(static_cast<const Converted&>(report));
  nb::list layers;
  for (const auto& [name, error] : report.float_layers)
    layers.append(nb::make_tuple(to_text(name), error));
  fields["written"] = report.written;
  fields["calibration_samples"] = report.calibration_samples;
  fields["held_back_samples"] = report.held_back_samples;
  fields["calibration"] = report.calibration;
  fields["quantized_layers"] = report.quantized_layers;
  fields["float_layers"] = layers;
  fields["tolerance"] = report.tolerance;
  fields["error_of_all"] = report.error_of_all;
  fields["error"] = report.error;
  fields["float_ms"] = report.float_ms;
  fields["quantized_ms"] = report.quantized_ms;
  return fields;
}

// `next_batch` takes the inputs' names, and gives a dict of arrays, which is empty at the end.
std::vector<NamedTensor> read_batch(nb::handle next_batch, const std::vector<TensorInfo>& inputs) {
  const GilHeld held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  nb::list names;
  for (const TensorInfo& input : inputs) names.append(to_text(input.name));
  std::vector<NamedTensor> batch;
  const auto arrays = nb::cast<nb::dict>(next_batch(names));
  for (const auto [name, value] : arrays) {
    batch.push_back({from_text(name), borrow_tensor(as_array(value)).clone()});
  }
  return batch;
}

}  // namespace

void define_writing(nb::module_& module) {
  module.def("convert",
             [](nb::handle source, nb::handle target, const nb::dict& load, uint64_t largest_file) {
               const std::string from = from_text(source), to = from_text(target);
               const ConvertOptions options{to_options(load), largest_file};
               return to_dict(without_gil([&] { return convert(from, to, options); }));
             });
  module.def(
      "quantize",
      [](nb::handle source, nb::handle target, const nb::dict& load, nb::handle next_batch,
         int mode, std::optional<double> tolerance) {
        const std::string from = from_text(source), to = from_text(target);
        const QuantizeOptions options{
            {to_options(load)}, static_cast<QuantizeMode>(mode), tolerance};
        const SampleReader reader = [&](const std::vector<TensorInfo>& inputs) {
          return read_batch(next_batch, inputs);
        };
        return to_dict(without_gil([&] { return quantize(from, to, reader, options); }));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace forerun::python
