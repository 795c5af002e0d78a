// forerun._native: the compiled part of the Python package. The calls that run a model are here
// whole, so that they pass through no Python code.
#include <nanobind/nanobind.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "arrays.h"
#include "forerun/error.h"
#include "forerun/interrupt.h"
#include "forerun/model.h"
#include "gpu_arrays.h"
#include "operators.h"
#include "values.h"

namespace forerun::python {
namespace {

std::vector<std::string> from_texts(nb::handle texts) {
  std::vector<std::string> result;
  for (const nb::handle text : texts) result.push_back(from_text(text));
  return result;
}

nb::list to_texts(const std::vector<std::string>& texts) {
  nb::list result;
  for (const std::string& text : texts) result.append(to_text(text));
  return result;
}

LoadOptions to_options(const nb::dict& options) {
  std::vector<std::shared_ptr<const CustomOperator>> operators;
  for (const nb::handle row : options["operators"])
    operators.push_back(to_operator(from_text(row[0]), row[1]));
  return {.inputs = from_texts(options["inputs"]),
          .outputs = from_texts(options["outputs"]),
          .weights = from_text(options["weights"]),
          .signature = from_text(options["signature"]),
          .device = from_text(options["device"]),
          .threads = nb::cast<int>(options["threads"]),
          .precision = from_text(options["precision"]) == "half" ? Precision::half : Precision::f32,
          .extensions = from_texts(options["extensions"]),
          .memory_limit = nb::cast<size_t>(options["memory_limit"]),
          .operators = operators};
}

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// `source` is a path or the bytes of a file.
Model load(nb::handle source, const LoadOptions& options) {
  if (nb::isinstance<nb::str>(source)) {
    const std::string path = from_text(source);
    return without_gil([&] { return Model::load(path, options); });
  }
  const auto bytes = nb::cast<nb::bytes>(source);
  const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
  return without_gil([&] { return Model::load(content, options); });
}

// Tensors over Python's values, with the arrays that had to be made for them.
class Borrowed {
 public:
  Tensor tensor(nb::handle value) {
    const nb::object array = as_array(value);
    if (!array.is(value)) converted_.push_back(array);
    return borrow_tensor(array);
  }

  std::vector<NamedTensor> by_name(nb::handle inputs) {
    if (!nb::hasattr(inputs, "items")) {
      throw Error(Error::Kind::usage,
                  "the inputs must be a dict from names to arrays; model(...) takes them by "
                  "position");
    }
    std::vector<NamedTensor> tensors;
    for (const nb::handle item : inputs.attr("items")()) {
      converted_.push_back(nb::borrow(item));  // Another thread may change the dict meanwhile.
      tensors.push_back({from_text(item[0]), tensor(item[1])});
    }
    return tensors;
  }

 private:
  std::vector<nb::object> converted_;
};

nb::list run_on_gpu(const Model& model, nb::handle values) {
  std::vector<GpuTensor> inputs;
  for (const nb::handle value : values) inputs.push_back(borrow_gpu_tensor(value));
  nb::list arrays;
  for (const GpuTensor& output : without_gil([&] { return model.run_on_gpu(inputs); })) {
    arrays.append(to_gpu_array(output));
  }
  return arrays;
}

// `inputs` must be a dict whose values are on the GPU.
nb::dict run_on_gpu_by_name(const Model& model, nb::handle inputs) {
  // Numbers stand in for the tensors, so that the names are checked as they are for the host's.
  const nb::list items(inputs.attr("items")());
  std::vector<NamedTensor> places;
  for (const nb::handle item : items) {
    places.push_back({from_text(item[0]), Tensor::of<size_t>({}, {places.size()})});
  }
  nb::list values;
  for (const Tensor& place : model.arrange(places))
    values.append(items[place.values<size_t>()[0]][1]);
  nb::dict arrays;
  size_t index = 0;
  for (const nb::handle array : run_on_gpu(model, values))
    arrays[to_text(model.outputs()[index++].name)] = array;
  return arrays;
}

bool has_gpu_values(nb::handle values) {
  for (const nb::handle value : values) {
    if (is_on_gpu(value)) return true;
  }
  return false;
}

nb::object call(const Model& model, const nb::tuple& arguments) {
  if (model.device() != "cpu" && has_gpu_values(arguments)) {
    const nb::list arrays = run_on_gpu(model, arguments);
    return arrays.size() == 1 ? nb::object(arrays[0]) : nb::tuple(arrays);
  }
  Borrowed borrowed;
  std::vector<Tensor> tensors;
  tensors.reserve(arguments.size() + model.outputs().size());
  for (const nb::handle argument : arguments) tensors.push_back(borrowed.tensor(argument));
  tensors.resize(arguments.size() + model.outputs().size());
  const std::span inputs = std::span(tensors).first(arguments.size());
  const std::span outputs = std::span(tensors).subspan(arguments.size());
  without_gil([&] { model.run(inputs, outputs); });

  if (outputs.size() == 1) return to_array(outputs[0]);
  nb::object arrays = nb::steal(PyTuple_New(std::ssize(outputs)));
  for (Py_ssize_t index = 0; index < std::ssize(outputs); ++index) {
    PyTuple_SET_ITEM(arrays.ptr(), index, to_array(outputs[index]).release().ptr());
  }
  return arrays;
}

nb::dict run(const Model& model, nb::handle inputs) {
  if (model.device() != "cpu" && nb::hasattr(inputs, "items") &&
      has_gpu_values(inputs.attr("values")())) {
    return run_on_gpu_by_name(model, inputs);
  }
  Borrowed borrowed;
  const std::vector<NamedTensor> tensors = borrowed.by_name(inputs);
  const Outputs outputs = without_gil([&] { return model.run(tensors); });
  nb::dict arrays;
  for (const auto& [name, tensor] : outputs) arrays[to_text(name)] = to_array(tensor);
  return arrays;
}

nb::list profile(const Model& model, nb::handle inputs) {
  Borrowed borrowed;
  const std::vector<Tensor> tensors = model.arrange(borrowed.by_name(inputs));
  nb::list rows;
  for (const StepTime& step : without_gil([&] { return model.profile(tensors); })) {
    rows.append(nb::make_tuple(to_text(step.name), to_text(step.op), to_text(step.device), step.ms,
                               step.flops));
  }
  return rows;
}

void raise_error(const Error& error) {
  static constexpr std::array kinds = {"usage", "invalid_model", "unsupported", "limit", "device"};
  const nb::object type = nb::module_::import_("forerun").attr("Error");
  const nb::object raised =
      type(to_text(error.what(), "backslashreplace"), kinds[static_cast<size_t>(error.kind())]);
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_error(error);
  }
}

// `model(...)`, as the type's own slot: a method would be looked up and given a copy of the tuple.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    if (!nb::inst_ready(self) || (keywords != nullptr && PyDict_Size(keywords) > 0)) {
      throw Error(Error::Kind::usage, "a call takes inputs by position; run() takes them by name");
    }
    return call(*nb::inst_ptr<Model>(self), nb::borrow<nb::tuple>(arguments)).release().ptr();
  } catch (const Error& error) {
    raise_error(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// Lets Ctrl-C raise KeyboardInterrupt inside a model's loop.
void check_signals() {
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void define_model(const nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {}};
  nb::class_<Model>(module, "Model", nb::type_slots(slots))
      .def("__init__",
           [](Model* self, nb::handle source, const nb::dict& options) {
             new (self) Model(load(source, to_options(options)));
           })
      .def("__init__",
           [](Model* self, const Model& other) {
             new (self) Model(without_gil([&] { return other.clone(); }));
           })
      .def("run", run, nb::arg("inputs"),
           "Runs on a dict of inputs. Gives a dict of arrays, in the model's output order.")
      .def(
          "reset_state", [](const Model& model) { without_gil([&] { model.reset_state(); }); },
          "Starts a stateful model over.")
      .def_prop_ro(
          "format", [](const Model& model) { return to_text(model.format()); },
          "The file's format and its version.")
      .def_prop_ro(
          "device", [](const Model& model) { return to_text(model.device()); },
          "The device that the model runs on.")
      .def_prop_ro("threads", &Model::threads, "The most threads that a run uses.")
      .def("_inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("_outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("_files", [](const Model& model) { return to_texts(model.files()); })
      .def("_profile", profile);
}

}  // namespace
}  // namespace forerun::python

NB_MODULE(_native, module) {
  using namespace forerun::python;
  import_numpy();
  // A model that lives until the interpreter ends is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  forerun::set_interrupt_check(check_signals);
  define_model(module);
  module.attr("version") = to_text(forerun::version());
  module.def(
      "isa", [] { return to_text(forerun::isa()); },
      "The SIMD instruction set in use: avx512, avx2, sse4 or neon.");
}
