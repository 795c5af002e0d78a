#include "forerun/model.h"

#include <string>
#include <vector>

#include "arrays.h"
#include "bindings.h"
#include "calls.h"
#include "gil.h"
#include "operators.h"
#include "values.h"

namespace forerun::python {
namespace {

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

nb::dict get_state(const Model& model) {
  nb::dict arrays;
  for (const auto& [name, tensor] : without_gil([&] { return model.state(); })) {
    arrays[to_text(name)] = to_array(tensor);
  }
  return arrays;
}

void set_state(const Model& model, const nb::dict& state) {
  std::vector<nb::object> arrays;
  std::vector<NamedTensor> tensors;
  for (const auto& [name, value] : state) {
    tensors.push_back({from_text(name), borrow_tensor(arrays.emplace_back(as_array(value)))});
  }
  without_gil([&] { model.set_state(tensors); });
}

nb::dict metadata(const Model& model) {
  nb::dict texts;
  for (const auto& [key, text] : model.metadata()) texts[to_text(key)] = to_text(text);
  return texts;
}

// `model(...)`, as the type's own slot: a method would be looked up and given a copy of the tuple.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    PyObject* buffers = keywords != nullptr ? PyDict_GetItemString(keywords, "out") : nullptr;
    if (!nb::inst_ready(self) ||
        (keywords != nullptr && PyDict_Size(keywords) > (buffers != nullptr ? 1 : 0))) {
      throw Error(Error::Kind::usage, "a call takes inputs by position, or by name in a dict");
    }
    return call(*nb::inst_ptr<Model>(self), nb::borrow<nb::tuple>(arguments),
                buffers != nullptr ? buffers : Py_None)
        .release()
        .ptr();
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

}  // namespace

LoadOptions to_options(const nb::dict& options) {
  LoadOptions load{
      .inputs = from_texts(options["inputs"]),
      .outputs = from_texts(options["outputs"]),
      .weights = from_text(options["weights"]),
      .signature = from_text(options["signature"]),
      .device = from_text(options["device"]),
      .threads = nb::cast<int>(options["threads"]),
      .precision = from_text(options["precision"]) == "half" ? Precision::half : Precision::f32,
      .extensions = from_texts(options["extensions"]),
      .memory_limit = nb::cast<size_t>(options["memory_limit"]),
      .signatures = from_texts(options["signatures"])};
  for (const nb::handle row : options["operators"]) {
    load.operators.push_back(to_operator(from_text(row[0]), row[1]));
  }
  for (const nb::handle row : options["shapes"]) {
    load.shapes.push_back({from_text(row[0]), to_shape(row[1])});
  }
  if (const nb::object seed = options["seed"]; !seed.is_none())
    load.seed = nb::cast<uint64_t>(seed);
  return load;
}

void define_model(nb::module_& module) {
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
      .def("__init__",
           [](Model* self, const Model& other, const nb::str& signature) {
             new (self) Model(other.signature(from_text(signature)));
           })
      .def("run", run, nb::arg("inputs"), nb::kw_only(), nb::arg("out") = nb::none(),
           nb::arg("timeout") = nb::none(), nb::arg("cancel") = nb::none(),
           "Runs on a dict of inputs or a DataFrame. Gives a dict, in the model's output order.")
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
      .def_prop_ro("has_state", &Model::has_state, "Whether it carries state from run to run.")
      .def_prop_ro("state_is_doubtful", &Model::state_is_doubtful,
                   "Whether its file leaves open if it should. Reset it between unrelated inputs.")
      .def("get_state", get_state, "A copy of the state, as a dict of arrays.")
      .def("set_state", set_state, nb::arg("state"), "Replaces the named parts of the state.")
      .def_prop_ro("metadata", metadata, "What the file says of itself, as a dict of texts.")
      .def_prop_ro(
          "signatures", [](const Model& model) { return to_texts(model.signatures()); },
          "The names of the file's entry points.")
      .def("_inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("_outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("_files", [](const Model& model) { return to_texts(model.files()); })
      .def("_profile", profile);
}

}  // namespace forerun::python
