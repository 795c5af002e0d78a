#include "operators.h"

#include <cxxabi.h>

#include "arrays.h"
#include "forerun/error.h"
#include "gil.h"
#include "values.h"

namespace forerun::python {
namespace {

// A Python object that any thread may copy and drop.
std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* kept) {
            const GilHeld held;
            delete kept;
          }};
}

// Runs `work` with the GIL. A Python exception becomes an `Error`.
template <class Work>
auto with_gil(const Work& work) {
  const GilHeld held;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    throw Error(Error::Kind::usage, from_text(error.type().attr("__name__")) + ": " +
                                        from_text(nb::str(error.value())));
  } catch (const abi::__forced_unwind&) {
    park_thread();
  }
}

nb::list to_arrays(std::span<const Tensor> tensors) {
  nb::list arrays;
  for (const Tensor& tensor : tensors) {
    // A second handle makes the storage shared, so that the function gets a copy that it may
    // change.
    arrays.append(tensor.allocated() ? to_array(Tensor(tensor)) : nb::none());
  }
  return arrays;
}

CustomKernel make_kernel(nb::handle make, const CustomLayer& layer) {
  nb::list attributes, weights;
  for (const auto& [name, text, numbers] : layer.attributes) {
    nb::list values;
    for (const double number : numbers) values.append(number);
    attributes.append(nb::make_tuple(to_text(name), to_text(text), values));
  }
  for (const auto& [name, weight] : layer.weights) {
    weights.append(nb::make_tuple(to_text(name), to_array(weight)));
  }
  const nb::object made = make(attributes, weights, describe(layer.inputs),
                               to_arrays(layer.constants), describe(layer.outputs));
  CustomKernel kernel;
  for (const nb::handle row : made[0]) kernel.outputs.push_back(to_info(row));
  kernel.compute = [function = shared(made[1])](std::span<const Tensor> inputs) {
    return with_gil([&] {
      std::vector<Tensor> results;
      for (const nb::handle result : (*function)(to_arrays(inputs))) {
        results.push_back(borrow_tensor(as_array(result)).clone().contiguous());
      }
      return results;
    });
  };
  return kernel;
}

}  // namespace

std::shared_ptr<const CustomOperator> to_operator(const std::string& name, nb::handle make) {
  return std::make_shared<const CustomOperator>(
      CustomOperator{name, [make = shared(make)](const CustomLayer& layer) {
                       return with_gil([&] { return make_kernel(*make, layer); });
                     }});
}

}  // namespace forerun::python
