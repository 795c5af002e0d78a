#include "calls.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <string>
#include <vector>

#include "arrays.h"
#include "forerun/error.h"
#include "gil.h"
#include "gpu_arrays.h"
#include "values.h"

namespace forerun::python {
namespace {

// One for each input or output. They are held, as another thread may change a dict meanwhile.
using Objects = std::pmr::vector<nb::object>;
using Tensors = std::pmr::vector<Tensor>;

[[noreturn]] void refuse(const std::string& message) { throw Error(Error::Kind::usage, message); }

bool is_sequence(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

bool is_table(nb::handle value) { return nb::hasattr(value, "columns"); }

// A pandas column has `items` too.
bool is_mapping(nb::handle value) {
  return PyDict_Check(value.ptr()) ||
         (nb::hasattr(value, "items") && !nb::hasattr(value, "__array__"));
}

bool has_names(nb::handle value) {
  return !is_array(value) && !is_sequence(value) && (is_mapping(value) || is_table(value));
}

Objects elements_of(nb::handle values) {
  Objects objects;
  for (const nb::handle value : values) objects.push_back(nb::borrow(value));
  return objects;
}

Objects by_name(const Model& model, nb::handle inputs) {
  if (!has_names(inputs)) {
    refuse("the inputs must be a dict from names to arrays; model(...) takes them by position");
  }
  if (!is_mapping(inputs)) {
    return elements_of(
        nb::module_::import_("forerun._tables").attr("columns")(inputs, describe(model.inputs())));
  }
  // Numbers stand in for the values, so that the engine alone matches and checks names.
  const Objects items = elements_of(inputs.attr("items")());
  std::vector<size_t> numbers(items.size());
  std::vector<NamedTensor> places;
  for (size_t index = 0; index < items.size(); ++index) {
    numbers[index] = index;
    places.push_back({from_text(items[index][0]), Tensor::wrap({}, std::span(&numbers[index], 1))});
  }
  Objects values;
  for (const Tensor& place : model.arrange(places)) {
    values.push_back(items[place.values<size_t>()[0]][1]);
  }
  return values;
}

// Whether the only argument is a list of the inputs, and not itself an array.
bool lists_inputs(const Model& model, nb::handle argument) {
  const std::vector<TensorInfo>& inputs = model.inputs();
  if (!is_sequence(argument)) return false;
  if (inputs.size() != 1) return true;
  if (nb::len(argument) != 1 || !inputs[0].shape) return false;
  const nb::object only = argument[0];
  return is_array(only) && nb::cast<int>(only.attr("ndim")) == inputs[0].shape->rank();
}

// Replaces `value` by the array that the tensor lies in.
Tensor input_tensor(nb::object& value, const TensorInfo& input) {
  const bool takes_text = input.dtype == DType::string;
  value = takes_text ? as_objects(value) : as_array(value);
  if (!takes_text && !holds_numbers(value)) {
    const nb::object convert = nb::module_::import_("forerun._tables").attr("numbers");
    value = as_array(convert(value, to_text(input.name)));
  }
  try {
    Tensor tensor = borrow_tensor(value);
    // A table's column feeds an input of one value a row, as it does in Keras.
    const bool is_column =
        tensor.rank() == 1 && input.shape && input.shape->rank() == 2 && input.shape->back() == 1;
    if (is_column) tensor = tensor.unsqueeze(1);
    return tensor;
  } catch (const Error& error) {
    throw error.within("input \"" + input.name + "\"");
  }
}

// Where there are too many values, the run says so.
void add_inputs(const Model& model, Objects& values, Tensors& tensors) {
  const std::vector<TensorInfo>& inputs = model.inputs();
  for (size_t index = 0; index < values.size(); ++index) {
    tensors.push_back(index < inputs.size() ? input_tensor(values[index], inputs[index])
                                            : Tensor());
  }
}

// An output that has no buffer is None.
Objects output_buffers(const Model& model, nb::handle buffers, Objects::allocator_type memory) {
  const std::vector<TensorInfo>& outputs = model.outputs();
  Objects arrays(outputs.size(), nb::none(), memory);
  if (buffers.is_none()) return arrays;
  if (!is_mapping(buffers)) {
    arrays = is_sequence(buffers) ? elements_of(buffers) : Objects{nb::borrow(buffers)};
    if (arrays.size() == outputs.size()) return arrays;
    refuse("out has " + std::to_string(arrays.size()) +
           " arrays, expected one or None for each of " + std::to_string(outputs.size()) +
           " outputs");
  }
  for (const nb::handle item : buffers.attr("items")()) {
    arrays[model.output_index(from_text(item[0]))] = item[1];
  }
  return arrays;
}

Objects run_on_gpu(const Model& model, const Objects& values, const RunOptions& options) {
  std::vector<GpuTensor> inputs;
  for (const nb::handle value : values) inputs.push_back(borrow_gpu_tensor(value));
  Objects arrays;
  for (const GpuTensor& output : without_gil([&] { return model.run_on_gpu(inputs, options); })) {
    arrays.push_back(to_gpu_array(output));
  }
  return arrays;
}

Objects run_in_order(const Model& model, Objects values, nb::handle buffers,
                     const RunOptions& options) {
  if (model.device() != "cpu" && std::any_of(values.begin(), values.end(), is_on_gpu)) {
    if (!buffers.is_none()) refuse("out is for arrays on the CPU, and the inputs are on the GPU");
    return run_on_gpu(model, values, options);
  }
  Objects arrays = output_buffers(model, buffers, values.get_allocator());
  Tensors tensors(values.get_allocator());
  tensors.reserve(values.size() + arrays.size());
  add_inputs(model, values, tensors);
  for (const nb::handle array : arrays) {
    array.is_none() ? tensors.emplace_back() : tensors.emplace_back(borrow_buffer(array));
  }
  const std::span inputs = std::span(tensors).first(values.size());
  const std::span outputs = std::span(tensors).subspan(values.size());
  without_gil([&] { model.run(inputs, outputs, options); });
  for (size_t index = 0; index < arrays.size(); ++index) {
    if (arrays[index].is_none()) arrays[index] = to_result(outputs[index]);
  }
  return arrays;
}

RunOptions options_by_name(nb::handle seconds, nb::handle event) {
  RunOptions options{.arranged = true};
  if (!seconds.is_none()) {
    const auto limit = nb::cast<double>(nb::float_(seconds));
    if (!(limit >= 0)) refuse("timeout must be a number of seconds, and not negative");
    options.deadline = std::chrono::steady_clock::now() +
                       std::chrono::nanoseconds(static_cast<int64_t>(std::min(limit, 1e9) * 1e9));
  }
  if (event.is_none()) return options;
  options.check = [event] {
    const GilHeld held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (nb::bool_(event.attr("is_set")()))
      throw Error(Error::Kind::cancelled, "the run was cancelled");
  };
  options.check();
  return options;
}

}  // namespace

nb::object call(const Model& model, const nb::tuple& arguments, nb::handle buffers) {
  // Allocations would show in the time of a small model.
  std::array<std::byte, 2048> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  Objects values(&memory);
  values.reserve(arguments.size());
  for (const nb::handle argument : arguments) values.push_back(nb::borrow(argument));
  const bool named = values.size() == 1 && has_names(values[0]);
  if (named) {
    values = by_name(model, values[0]);
  } else if (values.size() == 1 && lists_inputs(model, values[0])) {
    values = elements_of(values[0]);
  }
  Objects arrays = run_in_order(model, std::move(values), buffers, {.arranged = named});
  if (arrays.size() == 1) return arrays[0];
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(arrays)));
  for (Py_ssize_t index = 0; index < std::ssize(arrays); ++index) {
    PyTuple_SET_ITEM(tuple.ptr(), index, arrays[index].release().ptr());
  }
  return tuple;
}

nb::dict run(const Model& model, nb::handle inputs, nb::handle buffers, nb::handle seconds,
             nb::handle event) {
  const Objects arrays =
      run_in_order(model, by_name(model, inputs), buffers, options_by_name(seconds, event));
  nb::dict named;
  for (size_t index = 0; index < arrays.size(); ++index) {
    named[to_text(model.outputs()[index].name)] = arrays[index];
  }
  return named;
}

nb::list profile(const Model& model, nb::handle inputs) {
  Objects values = by_name(model, inputs);
  Tensors tensors;
  add_inputs(model, values, tensors);
  nb::list rows;
  for (const StepTime& step : without_gil([&] { return model.profile(tensors); })) {
    rows.append(nb::make_tuple(to_text(step.name), to_text(step.op), to_text(step.device), step.ms,
                               step.flops));
  }
  return rows;
}

}  // namespace forerun::python
